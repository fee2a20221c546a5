"""Kernels that flood or hang their process, machines with limits, and a GPU that goes away."""

import json
import subprocess
import time

import pytest

SMALL = ("--shape", "2x64x1")

# The sound example, with code of a test's own at load and before each call.
KERNEL = """#include <sys/stat.h>
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>
#define fp4check_gemv sound_gemv
#include "{examples}/kernel.cpp"
#undef fp4check_gemv
[[gnu::constructor]] static void at_load() {{ {at_load} }}
extern "C" int fp4check_gemv(const fp4check_gemv_args* args) {{ {in_call} return sound_gemv(args); }}
"""

# Prints 256 MiB. Then it says how much of that the system holds for its output, and the most that fp4check ever held.
FLOOD = r"""
  const std::string megabyte(1 << 20, 'x');
  for (int i = 0; i < 256; ++i) fputs(megabyte.c_str(), stdout);
  struct stat output;
  fstat(1, &output);
  printf("\noutput holds %ld\n", long(output.st_blocks));
  system(("grep VmHWM /proc/$(cut -d' ' -f4 /proc/" + std::to_string(getppid()) + "/stat)/status").c_str());
"""


def kernel(fp4check, at_load="", in_call=""):
    return fp4check.write("k.cpp", KERNEL.format(examples=fp4check.examples, at_load=at_load, in_call=in_call))


def under(limit, fp4check, *words):
    command = ["bash", "-c", f'ulimit {limit} && exec "$@"', "-", fp4check.program, *map(str, words)]
    return subprocess.run(command, cwd=fp4check.folder, env=fp4check.environment, capture_output=True, text=True)


def test_only_the_tail_of_a_flood_is_kept(fp4check):
    done = fp4check("check", kernel(fp4check, at_load=FLOOD + "exit(1);"), *SMALL)
    assert done.returncode == 3
    assert "output holds 0\n" in done.stdout
    assert int(done.stdout.split("VmHWM:")[1].split()[0]) < 100_000


def test_a_kernel_that_floods_in_a_call_passes(fp4check):
    source = kernel(fp4check, in_call=f"static int calls; if (++calls == 3) {{ {FLOOD} }}")
    done = fp4check("check", source, *SMALL, "-v", "--timeout", 60)
    assert done.returncode == 0
    assert "output holds 0\n" in done.stderr
    assert int(done.stderr.split("VmHWM:")[1].split()[0]) < 150_000


def test_a_load_that_hangs_is_given_up_and_one_that_works_as_long_is_not(fp4check):
    source = kernel(
        fp4check,
        at_load="""
  while (getenv("HANGS")) puts("waiting"), usleep(1000);
  for (int i = 0; i < 36; ++i) system("sleep 1");""",
    )
    words = [fp4check.program, "check", source, *SMALL, "--timeout", "2"]
    with subprocess.Popen(words, cwd=fp4check.folder, env=fp4check.environment, stdout=subprocess.DEVNULL) as slow:
        fp4check.environment["HANGS"] = "1"
        start = time.monotonic()
        done = fp4check(*words[1:])
        assert time.monotonic() - start < 60
    assert done.returncode == 3
    assert "it did not load: it hung" in done.stdout
    assert "waiting" in done.stdout
    assert slow.returncode == 0


def test_a_whole_check_runs_under_a_limit_on_addresses(fp4check):
    done = under("-v 8000000", fp4check, "check", "cpu")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_crash_is_still_found_under_a_limit(fp4check):
    done = under("-v 8000000", fp4check, "check", kernel(fp4check, in_call="abort();"), *SMALL, "--fail-fast")
    assert done.returncode == 1
    assert "SIGABRT" in done.stdout


@pytest.mark.parametrize("limit", ["-d 60000", "-d 20000", "-v 100000", "-f 1000"])
def test_a_limit_that_is_too_low_is_named(fp4check, limit):
    done = under(limit, fp4check, "check", "cpu", "--shape", "4096x16384x1")
    assert done.returncode in (2, 3)
    assert f"ulimit {limit[:2]}" in done.stdout + done.stderr


def test_a_kernel_is_not_blamed_for_memory_that_a_limit_denies(fp4check):
    source = kernel(
        fp4check,
        in_call="""
  const std::string then = getenv("THEN");
  const size_t bytes = size_t{9} << 30;
  if (then == "throw") std::vector<char>(bytes).swap(*new std::vector<char>);
  if (then == "terminate") std::thread([=] { puts(new char[bytes]); }).join();
  volatile char* workspace = static_cast<char*>(malloc(bytes));
  if (!workspace && then == "error") return FP4CHECK_ERROR;
  if (!workspace && then == "exit") exit(1);
  workspace[args->k] = 0;""",
    )
    for then in ("throw", "terminate", "error", "exit", "crash"):
        fp4check.environment["THEN"] = then
        done = under("-v 8000000", fp4check, "check", source, *SMALL)
        assert done.returncode == 3, then
        assert "denied it memory (memory is limited by `ulimit -v 8000000`)" in done.stdout


@pytest.mark.parametrize("allocation", ["bytearray(9 << 30)", "torch.empty(9 << 30, dtype=torch.uint8)"])
def test_a_submission_is_not_blamed_for_memory_that_a_limit_denies(fp4check, allocation):
    source = fp4check.write("k.py", f"import torch\ndef custom_kernel(data): return {allocation}")
    done = under("-v 8000000", fp4check, "check", source, "--device", "cpu", "--shape", "128x64x1")
    assert done.returncode == 3
    assert "it raised" in done.stdout
    assert "ulimit -v 8000000" in done.stdout


def check_on_stand_in(fp4check, name):
    fp4check.environment["LD_PRELOAD"] = str(fp4check.build / "tests" / "harness" / "libcuda.so.1")
    contract = fp4check.write("gpu.toml", "device = 'cuda'")
    return fp4check.report("check", name, "--contract", contract, *SMALL)


@pytest.mark.parametrize("failure", ["fault", "signal", "status", "outputs", "upload", "hang"])
def test_no_kernel_is_blamed_for_a_gpu_that_goes_away(fp4check, failure):
    fp4check.environment["STAND_IN_FAILURE"] = failure
    start = time.monotonic()
    status, report = check_on_stand_in(fp4check, "cpu")
    assert (status, report["findings"]) == (3, [])
    assert "the GPU stopped working" in json.dumps(report)
    assert time.monotonic() - start < 75


def test_a_gpu_that_stays_passes_a_sound_kernel_and_fails_one_that_crashes(fp4check):
    assert check_on_stand_in(fp4check, "cpu")[0] == 0
    status, report = check_on_stand_in(fp4check, kernel(fp4check, in_call="abort();"))
    assert (status, report["findings"][0]["property"]) == (1, "crash")
