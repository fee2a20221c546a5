"""Contest-format files and the CUDA examples, on a GPU."""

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


def test_what_cannot_be_lowered_exits_3_with_its_name(fp4check):
    source = '__global__ void k() { asm volatile("tcgen05.fence::before_thread_sync;"); }'
    status, report = fp4check.report("check", fp4check.write("blackwell.cu", source), "--flag=-arch=sm_100a")
    assert status == 3
    assert "tcgen05" in report["reason"]
