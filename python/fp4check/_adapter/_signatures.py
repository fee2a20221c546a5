"""Calls a function with the arguments that its parameters name."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Mapping, Sequence

PREPARE_NAMES = ("weight", "weight_scales", "weight_scale_layout", "alpha", "x")
KERNEL_NAMES = (*PREPARE_NAMES, "x_scales", "x_scale_layout", "out", "out_dtype", "prepared")


class SignatureError(Exception):
    """The function cannot be called. The message says what to change."""


def _signature(function: Callable[..., object], follow_wrapped: bool) -> inspect.Signature | None:
    is_module = any(kind.__module__ == "torch.nn.modules.module" for kind in type(function).__mro__)
    try:
        return inspect.signature(
            getattr(function, "forward", function) if is_module else function, follow_wrapped=follow_wrapped
        )
    except (TypeError, ValueError):  # Some built-in functions have none.
        return None


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    """Those of a decorated function count only if its wrapper names none."""
    for follow_wrapped in (False, True):
        signature = _signature(function, follow_wrapped)
        listed = signature.parameters.values() if signature else ()
        if named := [one for one in listed if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]:
            return named
    return []


def names_its_tensors(function: Callable[..., object]) -> bool:
    names = {parameter.name for parameter in _parameters(function)}
    return "x" in names and not names.isdisjoint({"weight", "prepared"})


def require_one_argument(function: Callable[..., object]) -> None:
    signature = _signature(function, follow_wrapped=False)
    try:
        if signature:
            signature.bind(())
    except TypeError:
        raise SignatureError(
            f"its function takes ({', '.join(parameter.name for parameter in _parameters(function))}). Name `x` and "
            f"`weight`, and any others of {', '.join(KERNEL_NAMES)}; or take a contest's tuple as the one argument"
        ) from None


class NamedFunction:
    """A parameter of another name keeps its default."""

    def __init__(self, function: Callable[..., object], known: Sequence[str], description: str) -> None:
        self._function = function
        parameters = _parameters(function)
        for parameter in parameters:
            if parameter.name not in known and parameter.default is parameter.empty:
                guess = "".join(f" Is it `{name}`?" for name in difflib.get_close_matches(parameter.name, known, 1))
                raise SignatureError(
                    f"{description} has a parameter `{parameter.name}`, which fp4check cannot give.{guess} "
                    f"Give it a default, or use one of {', '.join(known)}"
                )
        self.names = [parameter.name for parameter in parameters if parameter.name in known]
        self._positional = {one.name: one.default for one in parameters if one.kind is one.POSITIONAL_ONLY}

    def __call__(self, values: Mapping[str, object]) -> object:
        named = {name: values[name] for name in self.names}
        positional = [named.pop(name, default) for name, default in self._positional.items()]
        return self._function(*positional, **named)
