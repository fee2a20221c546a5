"""Shared memory that fits the emulated GPU, but not another that the kernel is meant for."""

from pathlib import Path

import pytest

KERNEL = Path(__file__).with_name("production.cu")
BOTH = ("--flag=-gencode=arch=compute_89,code=sm_89", "--flag=-gencode=arch=compute_90,code=sm_90")


@pytest.fixture
def check(fp4check):
    def run(fault, *flags):
        fp4check.environment["FAULT"] = fault
        return fp4check.report("check", KERNEL, "--device", "emulated", "--shape", "2x64x1", *flags)

    return run


def test_a_kernel_that_asks_for_the_limit_must_keep_to_a_small_one(fp4check, check):
    status, report = check("rounds_shared_up")
    (finding,) = report["findings"]
    assert (status, finding["emulated"]) == (1, "sm_120a")
    assert "more shared memory than a block can have on sm_120" in finding["diagnosis"]
    assert fp4check("replay", finding["case"], KERNEL).returncode == 1

    status, report = check("fixed_shared")
    assert (status, [one["findings"] for one in report["emulated_passes"]]) == (0, [0])


def test_a_fixed_amount_must_fit_each_architecture_that_it_is_built_for(check):
    status, report = check("fixed_shared", *BOTH)
    assert (status, [finding["emulated"] for finding in report["findings"]]) == (1, ["sm_89"])


def test_a_kernel_whose_instructions_the_gpu_lacks_is_emulated(fp4check):
    fp4check.environment["LD_LIBRARY_PATH"] = str(fp4check.build / "tests" / "harness")  # A stand-in for a Hopper card.
    words = ("check", fp4check.examples / "tcgen05_gemm.cu", "--shape", "5x64x1x2")
    done = fp4check(*words)
    assert done.returncode == 0, done.stdout
    assert "is emulated, since it is for sm_100a" in done.stdout.splitlines()[0]
    done = fp4check(*words, "--device", "cuda")
    assert (done.returncode, "cannot lower tcgen05" in done.stdout) == (3, True)
    done = fp4check("check", fp4check.write("broken.cu", "this is no program"))
    assert (done.returncode, "is emulated" in done.stdout) == (3, False)
