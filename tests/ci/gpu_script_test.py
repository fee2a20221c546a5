"""What ci/gpu runs and when, with scripts in the place of the GPU and the test programs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Logs its start and end under its last argument.
WORK = """for name; do :; done
echo "start $name" >>"$LOG"
for _ in $(seq 600); do [ "$(grep -c start "$LOG")" -ge "${AWAITED_STARTS:-1}" ] && break; sleep 0.1; done
sleep 0.3; echo "end $name" >>"$LOG"
case $name in *"${FAILS:-nothing}"*) echo "what went wrong"; exit 1 ;; esac
"""
LISTING = """Running main() from gtest_main.cc
Gpu/Fault.
  IsCaught/hang  # GetParam() = hang
  IsCaught/race  # GetParam() = race
Gpu/SoundKernel.
  Passes/first
LoweredDeathTest.
  Crashes
"""
PROGRAMS = {
    "bin/nvidia-smi": "echo stand-in",
    "build/bin/fp4check": WORK,
    "build/tests/planted_gpu_test": f'[ "$1" != --gtest_list_tests ] || exec echo "{LISTING}"\n{WORK}',
}
FILES = {
    "build/lib/fp4check/kernels/index.tsv": "host\tcpu\tabout it\ntiled\tcuda\tabout it\n",
    "tests/any/depth/some_gpu_test.py": "def test_on_device(): pass",
    "tests/any/host_test.py": "def test_on_host(): assert False",
}


@pytest.fixture
def gpu(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "ci", tmp_path / "ci")
    for name, text in {**FILES, **{name: f"#!/bin/sh\n{text}" for name, text in PROGRAMS.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "build/pycache").symlink_to(os.environ["PYTHONPYCACHEPREFIX"])

    def run(*words, **variables):
        variables.update(PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}", LOG=str(tmp_path / "log"))
        command = [tmp_path / "ci/gpu", *words, tmp_path / "build"]
        return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)

    return run


def test_whole_checks_run_alone_and_the_rest_side_by_side(gpu, tmp_path):
    done = gpu(AWAITED_STARTS=str(min(2, len(os.sched_getaffinity(0)))))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "9 of 9 passed" in done.stdout
    assert " s  passed  tests/any/depth/some_gpu_test.py::test_on_device" in done.stdout
    log = (tmp_path / "log").read_text().splitlines()
    alone = ["Gpu/Fault.IsCaught/hang", "Gpu/Fault.IsCaught/race", "Gpu/SoundKernel.Passes/first"]
    alone.append("LoweredDeathTest.Crashes")
    assert log[-8:] == [f"{event} --gtest_filter={name}" for name in alone for event in ("start", "end")]
    assert log.count("start tiled") == 4
    if len(os.sched_getaffinity(0)) > 1:
        assert "start start" in " ".join(line.split()[0] for line in log)


def test_checks_that_mostly_compile_run_a_few_at_a_time(gpu, tmp_path):
    (tmp_path / "tests/kernels_gpu_test.py").write_text("def test_the_hardware_conversion_paths_pass(): pass")
    done = gpu("--filter", "conversion")
    assert "for these 1, 4 at a time" in done.stdout
    assert "1 of 1 passed" in done.stdout


@pytest.mark.parametrize("name", ["race", "first"])
def test_a_failure_is_shown_and_stops_nothing(gpu, name):
    done = gpu("--filter", "planted", FAILS=name)
    assert done.returncode == 1
    assert f"{name}\nwhat went wrong" in done.stdout
    assert "3 of 4 passed" in done.stdout


@pytest.mark.parametrize(("pattern", "message"), [("absent", "no test's name matches"), ("(", "no regular expression")])
def test_a_filter_that_selects_nothing_fails(gpu, pattern, message):
    done = gpu("--filter", pattern)
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.parametrize("name", ["build/tests/planted_gpu_test", "tests/any/depth/some_gpu_test.py"])
def test_tests_that_cannot_be_listed_fail(gpu, tmp_path, name):
    (tmp_path / name).write_text("#!/bin/sh\nexit 1")
    done = gpu()
    assert done.returncode == 1
    assert "could not be listed" in done.stderr


def test_the_device_tests_in_python_load_without_a_device():
    support = Path(os.environ["FP4CHECK_SUPPORT_DIR"])
    words = ["--collect-only", "-q", "-p", "no:cacheprovider", "-o", "python_files=*_gpu_test.py"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *words, Path(__file__).parents[1]],
        env={**os.environ, "PYTHONPATH": str(support / "python")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
