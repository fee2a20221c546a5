"""The Python side of fp4check: it hands the engine's buffers to a kernel, and repeats none of its logic."""
