"""What Triton makes of a block-scaled product, with no GPU."""

from pathlib import Path

import pytest

KERNEL = Path(__file__).with_name("emulated") / "dot_scaled.py"


@pytest.fixture
def check(fp4check, tmp_path_factory):
    fp4check.environment["FP4CHECK_CACHE"] = str(tmp_path_factory.getbasetemp() / "cache")

    def run(fault, *flags):
        fp4check.environment["FAULT"] = fault
        words = ("--device", "emulated", "--arch", "sm_120a", "--shape", "130x288x1x17", "--fail-fast", *flags)
        return fp4check.report("check", KERNEL, *words)

    return run


def test_a_sound_product_passes(check):
    status, report = check("")
    assert status == 0, report


def test_stale_scales_are_found(check):
    status, report = check("stale", "--operands", "nvfp4,nvfp4")
    assert status == 1, report
    assert "sfb" in report["findings"][0]["diagnosis"]
