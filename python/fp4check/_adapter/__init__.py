"""What runs inside a worker: it loads a Python kernel, builds it, and hands it the engine's buffers as tensors."""
