"""Runs the nvcc stand-in, which does the compiling, lowering and caching; see harness/build."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

LOG_VARIABLE = "FP4CHECK_LOWERING_LOG"
LOG_NAME = "lowered"


class BuildError(Exception):
    """A kernel did not build. The message is the compiler's first error, or names what cannot be lowered."""


@dataclass
class BuildSettings:
    stand_in: Path
    cache_dir: Path
    run_dir: Path  # Shared by the workers of one run, and removed after it.
    triton_dir: Path
    include_dirs: list[str]
    flags: list[str]
    building: Callable[[], AbstractContextManager[None]]  # Every compilation runs inside it.
    emulated_chip: str | None = None


def run_stand_in(settings: BuildSettings, *words: str, log_dir: Path, cwd: str | None = None) -> None:
    environment = {**os.environ, "FP4CHECK_CACHE": str(settings.cache_dir), LOG_VARIABLE: str(log_dir / LOG_NAME)}
    result = subprocess.run([settings.stand_in, *words], cwd=cwd, env=environment, capture_output=True, check=False)
    if result.returncode != 0:
        message = result.stderr.decode(errors="replace").strip().removeprefix("nvcc-lowering: error: ")
        raise BuildError(message or f"the build ended with status {result.returncode}")
