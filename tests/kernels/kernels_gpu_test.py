"""The kernels' Blackwell paths, lowered where the GPU is older, and `bench` on a GPU."""

import pytest


@pytest.mark.parametrize("architecture", ["sm_100a", "sm_120a"])
@pytest.mark.parametrize("name", ["strided", "table", "vector", "pipelined", "persistent"])
def test_the_hardware_conversion_paths_pass(fp4check, name, architecture):
    source = fp4check.examples.parent / "kernels" / f"{name}.cu"
    flags = (f"--flag=-arch={architecture}", "--operands", "nvfp4,nvfp4", "--skip-large")
    status, report = fp4check.report("check", source, *flags)
    assert (status, report["findings"]) == (0, [])
    if "H100" in report["device_name"] or "H200" in report["device_name"]:
        assert "cvt.rn.f16x2.e2m1x2" in report["lowered"]


def test_bench_times_the_device(fp4check):
    status, report = fp4check.report("bench", "exact", "--shape", "1024x4096x1", "--runs", 3)
    (timing,) = report["timings"]
    assert (status, timing["wrong"]) == (0, False)
    assert min(timing["median_us"], timing["read_only_us"]) > 0
