"""What Triton makes of a block-scaled product, with no GPU."""

from pathlib import Path

import pytest

KERNEL = Path(__file__).with_name("emulated") / "dot_scaled.py"


@pytest.fixture
def check(fp4check, tmp_path_factory):
    fp4check.environment["FP4CHECK_CACHE"] = str(tmp_path_factory.getbasetemp() / "cache")

    def run(architecture, fault, *flags):
        fp4check.environment["FAULT"] = fault
        words = ("--device", "emulated", "--arch", architecture, "--shape", "130x288x1x17", "--fail-fast", *flags)
        return fp4check.report("check", KERNEL, *words)

    return run


# For Hopper, Triton makes wgmma of MXFP4 and cannot compile NVFP4.
@pytest.mark.parametrize("words", [("sm_90a", "", "--operands", "mxfp4,mxfp4"), ("sm_100a", ""), ("sm_120a", "")])
def test_a_sound_product_passes(check, words):
    status, report = check(*words)
    assert status == 0, report


def test_stale_scales_are_found(check):
    status, report = check("sm_100a", "stale", "--operands", "nvfp4,nvfp4")
    assert status == 1, report
    assert "sfb" in report["findings"][0]["diagnosis"]
