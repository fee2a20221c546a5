"""Supplies `task`, `utils` and `reference`, which the contest puts beside a submission."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import TypedDict

from fp4check._adapter import _contest_reference, _contest_utils
from fp4check._adapter._imports import patch_on_import


class TestSpec(TypedDict):
    m: int
    k: int
    l: int  # noqa: E741 - the contest's name
    seed: int


_MEMBERS: dict[str, Mapping[str, object]] = {
    "task": {"input_t": _contest_reference.input_t, "output_t": _contest_reference.output_t, "TestSpec": TestSpec},
    "utils": vars(_contest_utils),
    "reference": vars(_contest_reference),
}


def _add_missing(members: Mapping[str, object], module: ModuleType) -> None:
    for name, value in members.items():
        if not name.startswith("_"):
            vars(module).setdefault(name, value)


def install(folder: Path) -> None:
    """A module of the user's own in `folder` comes first. It gains what it lacks, since its name may be a chance."""
    for name, members in _MEMBERS.items():
        if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file():
            patch_on_import({name: functools.partial(_add_missing, members)})
        else:
            module = sys.modules[name] = ModuleType(name)
            module.__path__ = [str(folder / name)]  # A plain folder of that name still gives its modules.
            _add_missing(members, module)
