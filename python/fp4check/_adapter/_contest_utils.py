"""The names and signatures of the contest's `utils` module. fp4check never uses them to judge a submission."""

from __future__ import annotations

import contextlib
import functools
import os
import random
from collections.abc import Callable
from typing import Any

import torch


def get_device(use_cuda: bool = True) -> torch.device:
    return torch.device("cuda" if use_cuda and torch.cuda.is_available() else "cpu")


def set_seed(seed: int = 42) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    with contextlib.suppress(ImportError):
        import numpy as np

        np.random.seed(seed)


def clear_l2_cache() -> None:
    torch.ones(256 << 20, dtype=torch.uint8, device=get_device())


clear_l2_cache_large = clear_l2_cache


class DeterministicContext(contextlib.ExitStack):
    """Inside it PyTorch uses deterministic algorithms, and cuDNN no TF32."""

    def __enter__(self) -> DeterministicContext:
        was_on = torch.are_deterministic_algorithms_enabled()
        only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
        self.callback(torch.use_deterministic_algorithms, was_on, warn_only=only_warned)
        for name, value in (("allow_tf32", False), ("deterministic", True)):
            self.callback(setattr, torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
            setattr(torch.backends.cudnn, name, value)
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # Without it, PyTorch refuses to call cuBLAS.
        torch.use_deterministic_algorithms(True)
        return self


def _compare(
    received: torch.Tensor, expected: torch.Tensor, agree: Callable[..., torch.Tensor], most_listed: int
) -> tuple[bool, list[str]]:
    if received.shape != expected.shape:
        return False, [f"the shape is {list(received.shape)}, not {list(expected.shape)}"]
    places = [tuple(place) for place in (~agree(received.double(), expected.double())).nonzero()[:most_listed].tolist()]
    return not places, [f"{list(place)} is {received[place]}, not {expected[place]}" for place in places]


def verbose_allclose(
    received: torch.Tensor, expected: torch.Tensor, rtol: float = 1e-5, atol: float = 1e-8, max_print: int = 5
) -> tuple[bool, list[str]]:
    close = functools.partial(torch.isclose, rtol=rtol, atol=atol, equal_nan=True)
    return _compare(received, expected, close, max(max_print, 1))


def verbose_allequal(received: torch.Tensor, expected: torch.Tensor, max_print: int = 5) -> tuple[bool, list[str]]:
    return _compare(received, expected, torch.eq, max(max_print, 1))


def match_reference(
    data: Any, output: torch.Tensor, reference: Callable[[Any], torch.Tensor], rtol: float = 1e-5, atol: float = 1e-8
) -> tuple[bool, str]:
    matches, differences = verbose_allclose(output, reference(data), rtol, atol)
    return matches, "\n".join(differences)


def make_match_reference(
    reference: Callable[[Any], torch.Tensor], **tolerances: Any
) -> Callable[..., tuple[bool, str]]:
    return functools.partial(match_reference, reference=reference, **tolerances)
