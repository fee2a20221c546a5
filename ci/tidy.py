"""Runs clang-tidy on every file of a build's compilation database. Usage: tidy.py BUILD_FOLDER"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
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


def host_flags(command: list[str]) -> tuple[list[str], str | None]:
    """The compiler's flags without its input and output, and apart from them the header that the build precompiles."""
    flags: list[str] = []
    header = None
    words = iter(command[next(i for i, word in enumerate(command) if word.startswith("-")) :])
    for word in words:
        if word == "-include":
            header = next(words)
        elif word in ("-o", "-c", "-Xclang"):  # With the last, a build by Clang names its own precompiled header.
            next(words)
        else:
            flags.append(word)
    return flags, header


class Linter:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._precompiled: dict[str, list[str]] = {}
        # Only the compiler of the same release can precompile for clang-tidy.
        self._compiler = Path(shutil.which("clang-tidy") or "clang-tidy").resolve().with_name("clang++")

    def precompile(self, header: str, flags: list[str]) -> None:
        output = self._scratch / f"{abs(hash(header))}.pch"
        if self._compiler.exists():
            command = [str(self._compiler), *flags, "-w", "-fpch-instantiate-templates", "-xc++-header", header]
            subprocess.run([*command, "-o", str(output)], check=True)
            self._precompiled[header] = ["-include-pch", str(output)]

    def problems_in(self, file: str, command: list[str]) -> str:
        flags, header = (cuda_flags(command), None) if file.endswith(".cu") else host_flags(command)
        how = [*flags, *self._precompiled.get(header or "", [])]
        done = subprocess.run(
            ["clang-tidy", "--quiet", "--checks=-bugprone-suspicious-include", file, "--", *how],
            capture_output=True,
            text=True,
            check=False,
        )
        return "" if done.returncode == 0 else done.stdout + done.stderr


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    database = json.loads((build / "compile_commands.json").read_text())
    # Batches come first, since they take longest.
    batches = [entry for entry in database if Path(entry["file"]).parent.name == "Unity"]
    singles = [entry for entry in database if build not in Path(entry["file"]).parents]
    commands = {entry["file"]: shlex.split(entry["command"]) for entry in batches + singles}
    headers = {header: flags for flags, header in map(host_flags, commands.values()) if header}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        linter = Linter(Path(scratch))
        list(pool.map(linter.precompile, headers, headers.values()))
        reports = [report for report in pool.map(linter.problems_in, commands, commands.values()) if report]
    print(*reports, f"{len(commands)} files and batches, {len(reports)} with problems", sep="\n")
    return 1 if reports else 0


if __name__ == "__main__":
    sys.exit(main())
