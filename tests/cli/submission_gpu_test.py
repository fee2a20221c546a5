"""Contest-format files and the CUDA examples, on a GPU."""

from pathlib import Path

import pytest
from submission_test import (
    check,
    test_a_faulty_submission_has_one_finding,
    test_a_sound_submission_passes,
    test_the_contests_modules_are_supplied,
)

__all__ = [
    "check",
    "test_a_faulty_submission_has_one_finding",
    "test_a_sound_submission_passes",
    "test_the_contests_modules_are_supplied",
]


@pytest.fixture
def device():
    return "cuda"


def test_the_sound_example_passes(fp4check):
    status, report = fp4check.report("check", fp4check.examples / "kernel.cu")
    assert (status, report["device"], report["findings"]) == (0, "cuda", [])


def test_the_buggy_example_fails(fp4check):
    status, report = fp4check.report("check", fp4check.examples / "buggy_kernel.cu", "--fail-fast")
    assert status == 1
    assert "are ignored" in report["findings"][0]["diagnosis"]


def test_what_cannot_be_lowered_is_emulated_unless_the_gpu_is_asked_for(fp4check):
    words = ("check", fp4check.examples / "tcgen05_gemm.cu", "--shape", "5x64x1x2")
    status, report = fp4check.report(*words)
    assert (status, report["device"], report["findings"]) == (0, "emulated", [])
    status, report = fp4check.report(*words, "--device", "cuda")
    assert status == 3
    assert "cannot lower tcgen05" in report["reason"]


@pytest.mark.parametrize(("fault", "expected"), [("", 0), ("order", 1)])
def test_scaled_mm_is_judged_whether_or_not_the_gpu_has_fp4(fp4check, fault, expected):
    fp4check.environment["FAULT"] = fault
    kernel = Path(__file__).parents[1] / "python/emulated/scaled_mm.py"
    status, report = fp4check.report("check", kernel, "--fail-fast", "--shape", "144x96x1x3", "--shape", "48x256x1x2")
    assert (status, report["device"]) == (expected, "cuda")
