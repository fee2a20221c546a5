"""Tells whether a block-scaled FP4 kernel is right. The work is done by the C++ engine; see docs/python.md."""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "CannotCheckError",
    "SavedCall",
    "SavedCase",
    "assert_correct",
    "linear",
    "load_case",
    "quantise",
    "reference_gemv",
    "reference_linear",
    "swizzle",
    "unswizzle",
]

if TYPE_CHECKING:
    from fp4check._assertion import CannotCheckError, assert_correct
    from fp4check._cases import SavedCall, SavedCase, load_case
    from fp4check._linear import linear
    from fp4check._reference import quantise, reference_gemv, reference_linear, swizzle, unswizzle
else:
    # Imported on first use, since the command and every worker start here and need none of them.
    _MODULES = {
        "_assertion": ("CannotCheckError", "assert_correct"),
        "_cases": ("SavedCall", "SavedCase", "load_case"),
        "_linear": ("linear",),
        "_reference": ("quantise", "reference_gemv", "reference_linear", "swizzle", "unswizzle"),
    }

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
