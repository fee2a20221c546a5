"""Supplies `task` and `utils`, which the contest puts beside a submission."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable
from typing import Any, TypedDict

import torch


class TestSpec(TypedDict):
    m: int
    k: int
    l: int  # noqa: E741 - the contest's name
    seed: int


def make_match_reference(reference: Callable[[Any], torch.Tensor], **tolerances: float) -> Callable[..., Any]:
    """Submissions call this on import. fp4check never uses the result to judge them."""

    def matches(data: Any, output: torch.Tensor) -> tuple[bool, str]:
        close = torch.allclose(output, reference(data), tolerances.get("rtol", 1e-5), tolerances.get("atol", 1e-8))
        return close, "" if close else "the output differs from the reference"

    return matches


def _register(name: str, **members: object) -> None:
    module = types.ModuleType(name)
    vars(module).update(members)
    sys.modules[name] = module


def install() -> None:
    _register("task", input_t=tuple[torch.Tensor, ...], output_t=torch.Tensor, TestSpec=TestSpec)
    _register("utils", make_match_reference=make_match_reference)
