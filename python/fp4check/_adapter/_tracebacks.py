"""Describes an exception of the user's code, without the frames of the worker that called it."""

from __future__ import annotations

import traceback
from pathlib import Path
from types import FrameType

_MOST_FRAMES = 40
_LONGEST_PART = 2000


def _is_users(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__package__")).partition(".")[0]
    is_ours = package == "fp4check" or frame.f_globals.get("__tracebackhide__")
    return not is_ours and not frame.f_code.co_filename.startswith("<frozen importlib")


def summary(error: BaseException, file: Path) -> str:
    """One line, which ends with the last line of `file` that ran."""
    frames = traceback.walk_tb(error.__traceback__)
    lines: list[int | None] = [
        line for frame, line in frames if frame.f_code.co_filename == str(file) and _is_users(frame)
    ]
    if isinstance(error, SyntaxError):
        lines = [error.lineno]
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line}" + (f" (line {lines[-1]})" if lines else "")


def _keep_users_frames(described: traceback.TracebackException | None, error: BaseException | None) -> None:
    if described is None or error is None:
        return
    frames = zip(described.stack, traceback.walk_tb(error.__traceback__), strict=False)
    described.stack[:] = [entry for entry, (frame, _) in frames if _is_users(frame)][-_MOST_FRAMES:]
    _keep_users_frames(described.__cause__, error.__cause__)
    _keep_users_frames(described.__context__, error.__context__)


def users_traceback(error: BaseException) -> str:
    """As Python prints it, with the exceptions that led to it."""
    described = traceback.TracebackException.from_exception(error)
    _keep_users_frames(described, error)
    return "".join(part[:_LONGEST_PART] + "...\n" if len(part) > _LONGEST_PART else part for part in described.format())
