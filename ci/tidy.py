"""Runs clang-tidy on every file of a build's compilation database, but for those that it found clean before.

Usage, in the checkout's top folder: tidy.py BUILD_FOLDER CACHE_FOLDER
"""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

MOST_RECORDS = 5000

# Only the compiler of the same release can precompile for clang-tidy. PyPI's package has none.
CLANG = Path(shutil.which("clang-tidy") or "clang-tidy").resolve().with_name("clang++")


@dataclass
class Unit:
    """A source file, or a batch of them."""

    file: str
    compiler: str  # The build's own.
    flags: list[str]  # For clang, without input and output.
    header: str | None = None  # What the build precompiles.


def cuda_unit(file: str, command: list[str]) -> Unit:
    """clang cannot read nvcc's command line, so only its definitions and include folders are kept."""
    toolkit = Path(command[0]).resolve().parents[1]
    if not (toolkit / "include" / "cuda.h").exists():  # nvcc was a wrapper script.
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    flags = [
        *("-x", "cuda", "-std=c++20", "--cuda-host-only", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version"),
        *("-isystem", str(toolkit / "include" / "cccl")),
        *(word for word in command if word.startswith(("-I", "-D"))),
    ]
    return Unit(file, command[0], flags)


def host_unit(file: str, command: list[str]) -> Unit:
    unit = Unit(file, command[0], [])
    words = iter(command[1:])
    for word in words:
        if word == "-include":
            unit.header = next(words)
        elif word in ("-o", "-c", "-Xclang"):  # With the last, a build by Clang names its own precompiled header.
            next(words)
        else:
            unit.flags.append(word)
    return unit


def units_of(build: Path) -> list[Unit]:
    database = json.loads((build / "compile_commands.json").read_text())
    # Batches come first, since they take longest.
    batches = [entry for entry in database if Path(entry["file"]).parent.name == "Unity"]
    singles = [entry for entry in database if build not in Path(entry["file"]).parents]
    commands = {entry["file"]: shlex.split(entry["command"]) for entry in batches + singles}
    return [(cuda_unit if file.endswith(".cu") else host_unit)(file, command) for file, command in commands.items()]


def files_read_by(unit: Unit) -> list[Path] | None:
    """Asks the preprocessor. None if it fails."""
    if CLANG.exists():
        command = [str(CLANG), *unit.flags, "-w"]
    elif unit.file.endswith(".cu"):
        command = [unit.compiler, "-std=c++20", *(word for word in unit.flags if word.startswith(("-I", "-D")))]
    else:
        command = [unit.compiler, *unit.flags]
    if unit.header:  # With -include, the compiler would take the build's precompiled file instead.
        command += ["-imacros", unit.header]
    done = subprocess.run([*command, "-M", unit.file], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return None
    names = done.stdout.partition(":")[2].replace("\\\n", " ").replace("\\ ", "\0").split()
    return [Path(name.replace("\0", " ")) for name in names]


class CleanRecords:
    """An empty file for each unit that was clean, named by a digest of all that clang-tidy's answer depends on.

    Whole files go into it. Preprocessed text would lack the comments and macros, which are linted too.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        about = subprocess.check_output(["clang-tidy", "--version"], text=True).splitlines()
        self._tool = [line for line in about if "Host CPU" not in line] + [Path(__file__).read_text()]

    def record_for(self, unit: Unit) -> Path | None:
        files = files_read_by(unit)
        if files is None:
            return None
        folders = {above for folder in {file.parent for file in files} for above in (folder, *folder.parents)}
        files += sorted(filter(Path.exists, (folder / ".clang-tidy" for folder in folders)))
        checkout = os.fsencode(Path.cwd())  # Left out, so that every clone finds the same records.
        digest = hashlib.sha256()
        for part in [*map(os.fsencode, [*self._tool, *unit.flags, *map(str, files)]), *map(Path.read_bytes, files)]:
            digest.update(hashlib.sha256(part.replace(checkout, b"\0")).digest())
        return self._folder / digest.hexdigest()

    def drop_least_used(self) -> None:
        for record in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-MOST_RECORDS]:
            record.unlink()


class Linter:
    def __init__(self, scratch: Path, records: CleanRecords) -> None:
        self._scratch = scratch
        self._records = records
        self._precompiled: dict[str | None, list[str]] = {}

    def precompile(self, header: str, flags: list[str]) -> None:
        output = self._scratch / f"{abs(hash(header))}.pch"
        if CLANG.exists():
            command = [str(CLANG), *flags, "-w", "-fpch-instantiate-templates", "-xc++-header", header]
            subprocess.run([*command, "-o", str(output)], check=True)
            self._precompiled[header] = ["-include-pch", str(output)]

    def is_clean(self, unit: Unit, record: Path | None) -> bool:
        flags = [*unit.flags, *self._precompiled.get(unit.header, [])]
        done = subprocess.run(
            ["clang-tidy", "--quiet", "--checks=-bugprone-suspicious-include", unit.file, "--", *flags],
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            print(done.stdout + done.stderr, flush=True)
            return False
        if record and record == self._records.record_for(unit):  # A file may have been edited meanwhile.
            record.touch()
        return True


def main() -> int:
    units = units_of(Path(sys.argv[1]).resolve())
    records = CleanRecords(Path(sys.argv[2]))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        due = []
        for unit, record in zip(units, pool.map(records.record_for, units), strict=True):
            if record and record.exists():
                record.touch()
            else:
                due.append((unit, record))
        linter = Linter(Path(scratch), records)
        headers = {unit.header: unit.flags for unit, _ in due if unit.header}
        list(pool.map(linter.precompile, headers, headers.values()))
        faulty = list(pool.map(lambda job: linter.is_clean(*job), due)).count(False)
    records.drop_least_used()
    print(f"{len(units)} files and batches, {len(due)} linted anew, {faulty} with problems")
    return 1 if faulty else 0


if __name__ == "__main__":
    sys.exit(main())
