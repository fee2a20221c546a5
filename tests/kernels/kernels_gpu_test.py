"""The kernels' Blackwell paths, lowered where the GPU is older, and `bench` on a GPU."""

from concurrent.futures import ThreadPoolExecutor


def test_the_hardware_conversion_paths_pass(fp4check):
    commands = [
        ("check", fp4check.examples.parent / "kernels" / f"{name}.cu", f"--flag=-arch={architecture}")
        for name in ["strided", "table", "vector", "pipelined", "persistent"]
        for architecture in ["sm_100a", "sm_120a"]
    ]
    with ThreadPoolExecutor() as pool:  # The compiler takes most of the time, so the cache is filled side by side.
        list(pool.map(lambda command: fp4check(*command, "--shape=1x1x1"), commands))
    for command in commands:
        status, report = fp4check.report(*command)
        assert (status, report["findings"]) == (0, []), command
        if "H100" in report["device_name"] or "H200" in report["device_name"]:
            assert "cvt.rn.f16x2.e2m1x2" in report["lowered"], command


def test_bench_times_the_device(fp4check):
    status, report = fp4check.report("bench", "exact", "--shape", "1024x4096x1", "--runs", 3)
    (timing,) = report["timings"]
    assert (status, timing["wrong"]) == (0, False)
    assert min(timing["median_us"], timing["read_only_us"]) > 0
