"""Runs clang-tidy on every file of a build's compilation database. Usage: tidy.py BUILD_FOLDER"""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def cuda_flags(command: list[str]) -> list[str]:
    """clang cannot read nvcc's command line, so only its definitions and include folders are kept."""
    toolkit = Path(command[next(i for i, word in enumerate(command) if word.endswith("nvcc"))]).resolve().parents[1]
    if not (toolkit / "include" / "cuda.h").exists():  # nvcc was a wrapper script.
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    return [
        *("-x", "cuda", "-std=c++20", "--cuda-host-only", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version"),
        *("-isystem", str(toolkit / "include" / "cccl")),
        *(word for word in command if word.startswith(("-I", "-D"))),
    ]


def problems_in(build: Path, file: str, command: str) -> str:
    how = ["--", *cuda_flags(shlex.split(command))] if file.endswith(".cu") else ["-p", str(build)]
    done = subprocess.run(["clang-tidy", "--quiet", file, *how], capture_output=True, text=True, check=False)
    return "" if done.returncode == 0 else done.stdout + done.stderr


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    database = json.loads((build / "compile_commands.json").read_text())
    commands = {entry["file"]: entry["command"] for entry in database if build not in Path(entry["file"]).parents}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reports = [report for report in pool.map(lambda item: problems_in(build, *item), commands.items()) if report]
    print(*reports, f"{len(commands)} files, {len(reports)} with problems", sep="\n")
    return 1 if reports else 0


if __name__ == "__main__":
    sys.exit(main())
