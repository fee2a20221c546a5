"""The two kinds of Python kernel: one that takes a contest's tuple, and one that names its tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from fp4check._adapter import _tensors
from fp4check._adapter._signatures import (
    KERNEL_NAMES,
    PREPARE_NAMES,
    NamedFunction,
    SignatureError,
    require_one_argument,
)
from fp4check._worker import Arguments, Extras

_OUTPUT_NAMES = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32"}


class ResultError(Exception):
    """What a kernel returned cannot be its result. `output` names a type that it returned in place of another."""

    def __init__(self, reason: str, output: str | None = None) -> None:
        super().__init__(reason)
        self.output = output


class ContestKernel:
    def __init__(self, function: Callable[..., object], prepare: Callable[..., object] | None) -> None:
        require_one_argument(function)
        if prepare is not None:
            raise SignatureError("it has a `prepare`, which is only for a function that names `x` and `prepared`")
        self._function = function

    def inputs(self, args: Arguments, extras: Extras) -> Any:
        return _tensors.contest_inputs(args, extras)

    def call(self, data: Any, extras: Extras) -> object:
        return self._function(data)

    def result_and_place(self, result: object, data: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """The returned tensor is the result, whether it is c or a new one."""
        c = data[-1]
        if not isinstance(result, torch.Tensor):
            raise ResultError(f"it returned {type(result).__name__}, not a tensor")
        if result.shape != c.shape or not result.is_floating_point():
            raise ResultError(f"it returned {result.dtype} {list(result.shape)}, not {c.dtype} {list(c.shape)}")
        return result, c


class NamedKernel:
    def __init__(self, function: Callable[..., object], prepare: Callable[..., object] | None) -> None:
        self._function = NamedFunction(function, KERNEL_NAMES, "its function")
        self._prepare = None if prepare is None else NamedFunction(prepare, PREPARE_NAMES, "its `prepare`")
        if "prepared" in self._function.names and prepare is None:
            raise SignatureError("its function takes `prepared`; give prepare=, or define fp4check_prepare in the file")
        self._prepared: object = None

    def parameters(self) -> list[str]:
        """As named_convention in harness/contract/convention.hpp takes them."""
        return self._function.names + ([*self._prepare.names, "prepare"] if self._prepare else [])

    def inputs(self, args: Arguments, extras: Extras) -> Any:
        return _tensors.named_inputs(args, extras)

    def call(self, values: Any, extras: Extras) -> object:
        if extras.prepares and self._prepare:
            self._prepared = None  # Frees the last one first, as it may be large.
            # x comes without its tokens, so what is prepared cannot depend on them.
            self._prepared = self._prepare(values | {"x": values["x"][..., :0, :]})
            return None
        return self._function(values | {"prepared": self._prepared})

    def result_and_place(self, result: object, values: Any) -> tuple[torch.Tensor, torch.Tensor]:
        out = values["out"]
        if "out" in self._function.names:
            return out, out
        if not isinstance(result, torch.Tensor):
            raise ResultError(
                f"it returned {type(result).__name__}, not a tensor; to write in place, it has to name `out`"
            )
        if result.shape != out.shape:
            axes = "[L, N, M]" if out.ndim == 3 else "[N, M]"
            raise ResultError(f"it returned the shape {list(result.shape)}, not {axes} = {list(out.shape)}")
        if result.dtype != out.dtype:
            rule = "a result has one of the contract's `outputs`, the same at every shape"
            if "out_dtype" in self._function.names:
                rule = "that was its `out_dtype`"
            raise ResultError(f"it returned {result.dtype}, not {out.dtype}; {rule}", _OUTPUT_NAMES.get(result.dtype))
        return result, out
