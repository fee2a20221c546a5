"""Tells an operand's format from its arrays' types."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fp4check._arrays import E4M3, E8M0, PACKED, host_codes, require_type, type_name

_TYPES = (PACKED, E4M3, "float16", "bfloat16", "float32", E8M0)  # By fp4check_type.


@dataclass(frozen=True)
class Format:
    name: str
    value_type: str
    scale_type: str | None = None
    block_size: int = 1

    @property
    def is_packed(self) -> bool:
        return self.value_type == PACKED

    @property
    def value_id(self) -> int:
        return _TYPES.index(self.value_type)

    @property
    def scale_id(self) -> int:
        return _TYPES.index(self.scale_type)

    def columns(self, k: int) -> int:
        return (k + 1) // 2 if self.is_packed else k

    def blocks(self, k: int) -> int:
        return -(-k // self.block_size)


_SCALED = (Format("nvfp4", PACKED, E4M3, 16), Format("mxfp4", PACKED, E8M0, 32), Format("mxfp8", E4M3, E8M0, 32))
_FLOATS = (Format("f16", "float16"), Format("bf16", "bfloat16"), Format("f32", "float32"))
FORMATS = {one.name: one for one in _SCALED + _FLOATS}


@dataclass(frozen=True)
class Operand:
    """The arrays hold the elements' bits."""

    format: Format
    values: NDArray[Any]
    scales: NDArray[Any] | None

    def with_batch_last(self) -> Operand:
        scales = None if self.scales is None else np.moveaxis(self.scales, 0, -1)
        return replace(self, values=np.moveaxis(self.values, 0, -1), scales=scales)


def _guess_scaled(values: Any, scales: Any, names: tuple[str, str]) -> Format:
    require_type(scales, names[1], (E8M0, E4M3, "uint8"))
    if hasattr(values, "dtype") and type_name(values) == E4M3:
        return FORMATS["mxfp8"]
    return FORMATS["mxfp4" if type_name(scales) == E8M0 else "nvfp4"]


def read_operand(
    values: Any, scales: Any, names: tuple[str, str], format_name: str | None, may_be_floats: bool
) -> Operand:
    """`names` are those of the two arguments. Floats keep their own type, whichever float format was named."""
    allowed = [one.name for one in _SCALED + (_FLOATS if may_be_floats else ())]
    if format_name is not None and format_name not in allowed:
        raise ValueError(
            f"the format of {names[0]} cannot be {format_name!r}; give one of {', '.join(map(repr, allowed))}"
        )
    named = None if format_name is None else FORMATS[format_name]
    if named in _FLOATS or (named is None and scales is None and may_be_floats):
        if scales is not None:
            raise ValueError(f"{names[0]} is {format_name}, which has no scales, so {names[1]} must be None")
        floats = {one.value_type: one for one in _FLOATS}
        bits = host_codes(values, f"without {names[1]}, {names[0]}", tuple(floats))
        return Operand(floats[type_name(values)], bits, None)
    own = named or _guess_scaled(values, scales, names)
    codes = host_codes(values, names[0], (own.value_type, "uint8"))
    return Operand(own, codes, host_codes(scales, names[1], (str(own.scale_type), "uint8")))
