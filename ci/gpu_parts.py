"""Runs the device tests for ci/gpu, each in a process of its own. Usage: gpu_parts.py BUILD_FOLDER REGEX"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]

# These have the GPU to themselves. A kernel that crashes or hangs disturbs other processes, and their kernels would
# hide a race or wipe the poison from shared memory. Processes take turns on a GPU, and each of the thousands of calls
# of a whole check would wait for its turn.
RUNS_ALONE = re.compile(r"DeathTest\.|(planted|kernels|same_bits|fuzz)_gpu_test|the_sound_example")
# Whole checks of sound kernels that spend most of their time compiling. A few together seldom meet on the GPU.
MOSTLY_COMPILES = re.compile(r"hardware_conversion_paths")
COMPILING_AT_ONCE = 4

SANITIZERS = ["racecheck", "memcheck", "initcheck", "synccheck"]
# Tails and whole tiles of each kernel, on short and long rows.
SANITIZED_SHAPES = ["5x47x3", "33x333x2", "128x256x1", "18x1040x2", "9x4096x1", "2x9001x1", "2x16401x1"]
# Paths that only one kernel has.
OWN_SHAPES = {"exact": ["70x256x2", "35x480x1", "21x768x2", "1x65536x1"], "tokens": ["5x96x1x3", "33x4448x2x19"]}
# `strided` reads all but the first pair with the same code, and has 18.
OWN_PAIRS = {"strided": ["nvfp4,nvfp4", "mxfp4,mxfp8", "mxfp8,bf16"]}


@dataclass
class Part:
    name: str
    command: list[str]


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}ci/gpu: the tests could not be listed by: {' '.join(command)}")
    return done.stdout


def python_tests() -> list[Part]:
    listing = output_of([*PYTEST, "--collect-only", "-o", "python_files=*_gpu_test.py", "tests"])
    return [Part(name, [*PYTEST, name]) for name in listing.splitlines() if "_gpu_test.py::" in name]


def program_tests(build: Path) -> list[Part]:
    programs = sorted((build / "tests").glob("*_gpu_test"))
    if not programs:
        sys.exit(f"ci/gpu: {build} has no device tests. Was it built without the CUDA Toolkit?")
    parts = []
    for program in programs:
        suite = ""
        for line in output_of([str(program), "--gtest_list_tests"]).splitlines():
            name = line.partition("#")[0].strip()
            if line.startswith("  "):
                command = [str(program), "--gtest_brief=1", f"--gtest_filter={suite}{name}"]
                parts.append(Part(f"{program.name}::{suite}{name}", command))
            else:
                suite = name
    return parts


def case_flags(kernel: str) -> list[str]:
    shapes = [f"--shape={shape}" for shape in SANITIZED_SHAPES + OWN_SHAPES.get(kernel, [])]
    return shapes + [f"--operands={pair}" for pair in OWN_PAIRS.get(kernel, [])]


def sanitizer_runs(build: Path, scratch: str) -> list[Part]:
    """Every built-in GPU kernel under each of compute-sanitizer's tools."""
    rows = [line.split() for line in (build / "lib/fp4check/kernels/index.tsv").read_text().splitlines()]
    kernels = [row[0] for row in rows if row[1:2] == ["cuda"]]
    check = [str(build / "bin/fp4check"), "check"]
    return [
        Part(f"sanitize::{tool}/{kernel}", [*check, *case_flags(kernel), "--out", scratch, "--sanitize", tool, kernel])
        for tool in SANITIZERS
        for kernel in kernels
    ]


def passes(part: Part) -> bool:
    start = time.monotonic()
    done = subprocess.run(part.command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    passed = done.returncode == 0
    details = "" if passed else done.stdout.decode(errors="replace") + "\n"
    line = f"{time.monotonic() - start:6.1f} s  {'passed' if passed else 'FAILED'}  {part.name}\n"
    print(line + details, end="", flush=True)
    return passed


def failures_among(parts: list[Part], at_once: int) -> list[str]:
    start = time.monotonic()
    with ThreadPoolExecutor(at_once) as pool:
        failures = [part.name for part, passed in zip(parts, pool.map(passes, parts), strict=True) if not passed]
    print(f"{time.monotonic() - start:6.1f} s  for these {len(parts)}, {at_once} at a time", flush=True)
    return failures


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    try:
        wanted = re.compile(sys.argv[2])
    except re.error as error:
        sys.exit(f"ci/gpu: the filter is no regular expression: {error}")
    os.chdir(CHECKOUT)
    support = build / "lib/fp4check"
    os.environ["FP4CHECK_SUPPORT_DIR"] = str(support)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(support / "python"), os.environ.get("PYTHONPATH")]))
    # Without bytecode, each of the many starts of PyTorch would take three times as long.
    os.environ.update(PYTHONPYCACHEPREFIX=str(build / "pycache"), PYTHONDONTWRITEBYTECODE="")

    with tempfile.TemporaryDirectory() as scratch:
        # The longest come first: Python tests compile their kernels.
        parts = [*python_tests(), *sanitizer_runs(build, scratch), *program_tests(build)]
        parts = [part for part in parts if wanted.search(part.name)]
        if not parts:
            sys.exit(f"ci/gpu: no test's name matches {wanted.pattern}")
        compiling = [part for part in parts if MOSTLY_COMPILES.search(part.name)]
        alone = [part for part in parts if RUNS_ALONE.search(part.name) and part not in compiling]
        shared = [part for part in parts if part not in compiling + alone]
        turns = [(shared, len(os.sched_getaffinity(0))), (compiling, COMPILING_AT_ONCE), (alone, 1)]
        failures = [name for group, at_once in turns for name in failures_among(group, at_once)]
    print(f"{len(parts) - len(failures)} of {len(parts)} passed", *(f"FAILED {name}" for name in failures), sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
