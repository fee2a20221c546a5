"""<fp4check/reference.h> on arrays. The batch axis is optional, and is the last one except in reference_linear."""

from __future__ import annotations

import ctypes
import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from fp4check._arrays import E4M3, E8M0, PACKED, host_codes, host_floats, like, type_name
from fp4check._installation import reference_library
from fp4check._operands import FORMATS, Operand, read_operand
from fp4check._worker import Arguments, Tensor

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", NDArray[Any], "torch.Tensor")
Output = Literal["f16", "bf16", "f32"]
Swizzle = Literal["128x4", "8x4"]

# The numbers are those of kernel.h.
_OUTPUTS = {"f16": (2, np.int16, "float16"), "bf16": (3, np.int16, "bfloat16"), "f32": (4, np.int32, "float32")}
SWIZZLES = {"128x4": 1, "8x4": 2}
_MX_TYPES = {name: FORMATS[name].value_id for name in ("mxfp4", "mxfp8")}
REFUSED = 1

_Choice = TypeVar("_Choice")


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(reference_library()))
    size, pointer = ctypes.c_int64, ctypes.c_void_p
    library.fp4check_reference_gemv.argtypes = (pointer,)
    library.fp4check_quantise.argtypes = (pointer, size, size, size, pointer, pointer, pointer)
    library.fp4check_quantise_mx.argtypes = (pointer, *[size] * 3, *[ctypes.c_int32] * 2, pointer, pointer)
    library.fp4check_swizzled_bytes.argtypes = (ctypes.c_int32, size, size, pointer)
    library.fp4check_swizzle.argtypes = (ctypes.c_int32, size, size, pointer, pointer)
    library.fp4check_unswizzle.argtypes = library.fp4check_swizzle.argtypes
    library.fp4check_last_error.restype = ctypes.c_char_p
    return library


def _require_ok(status: int) -> None:
    if status != 0:
        raise (ValueError if status == REFUSED else MemoryError)(_library().fp4check_last_error().decode())


def choose(name: str, word: str, choices: dict[str, _Choice]) -> _Choice:
    if word not in choices:
        raise ValueError(f"{name} cannot be {word!r}; give one of {', '.join(map(repr, choices))}")
    return choices[word]


def _require_axes(array: NDArray[Any], name: str, forms: dict[int, str]) -> None:
    if array.ndim not in forms:
        raise ValueError(f"{name} must have the shape {' or '.join(forms.values())}, not {list(array.shape)}")


def _require_shape(array: NDArray[Any], name: str, shape: tuple[int, ...], reason: str) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {list(shape)} for {reason}, not {list(array.shape)}")


def _three_axes(array: NDArray[Any]) -> NDArray[Any]:
    return np.atleast_3d(np.atleast_2d(array))


def _dense_batches(array: NDArray[Any]) -> NDArray[Any]:
    """[rows, columns, L] as a dense [L, rows, columns]."""
    return np.require(_three_axes(array).transpose(2, 0, 1), requirements=["C", "A"])


def _batch_last(batches: NDArray[Any], has_batch_axis: bool) -> NDArray[Any]:
    return np.moveaxis(batches, 0, -1) if has_batch_axis else np.asarray(batches[0])


def _describe(array: NDArray[Any], type_number: int) -> Tensor:
    return Tensor(array.ctypes.data, type_number, 0, *_three_axes(array).strides)


def _format_names(operands: Sequence[str] | None) -> Sequence[str | None]:
    if operands is not None and (isinstance(operands, str) or len(operands) != 2):
        raise ValueError(f'operands must be a pair of formats, such as ("mxfp4", "bf16"), not {operands!r}')
    return operands or (None, None)


def _length_of_rows(a: Operand, b: Operand, axis: int, k: int | None) -> int:
    """An operand that is not packed tells an odd K by itself."""
    columns = a.values.shape[axis]
    if k is None:
        unpacked = b.values.shape[0 if b.values.ndim == 1 else axis]
        is_odd = not b.format.is_packed and a.format.is_packed and unpacked == 2 * columns - 1
        k = unpacked if is_odd else columns * (2 if a.format.is_packed else 1)
    if a.format.columns(operator.index(k)) != columns:
        held = f"{2 * columns - 1} or {2 * columns}" if a.format.is_packed else columns
        raise ValueError(f"k cannot be {k}: rows of {columns} bytes hold {held} elements")
    return operator.index(k)


def _multiply(a: Operand, b: Operand, c: NDArray[Any], k: int, alpha: float, c_type: int) -> None:
    """The arrays are [rows, columns, L], where c has a column for each token."""
    m, n, batches = _three_axes(c).shape
    tensors = [_describe(operand.values, operand.format.value_id) for operand in (a, b)]
    tensors += [Tensor() if one.scales is None else _describe(one.scales, one.format.scale_id) for one in (a, b)]
    arguments = Arguments(ctypes.sizeof(Arguments), m, k, batches, *tensors, _describe(c, c_type), float(alpha), n=n)
    _require_ok(_library().fp4check_reference_gemv(ctypes.byref(arguments)))


def reference_gemv(
    a: Array,
    b: Array,
    sfa: Array,
    sfb: Array | None = None,
    *,
    alpha: float = 1.0,
    output: Output = "f16",
    k: int | None = None,
    n: int = 1,
    operands: Sequence[str] | None = None,
) -> Array:
    """The exact product, times alpha in fp32, rounded once to `output`.

    a is [M, K/2, L] and sfa [M, K/block, L], rounded up, with linear scales. b and sfb are the same with any number of
    rows, of which the first `n` are the tokens. MXFP8 and floats have K columns, and floats have no sfb. The result is
    [M, n, L]. Without L it is [M, n], or [M] if b has one axis.

    The arrays' types tell the formats, where uint8 stands for NVFP4's. Otherwise give `operands`, such as
    ("mxfp4", "mxfp8"). Give `k` if K is odd. NumPy has no bf16, so there such outputs come as float32.
    """
    c_type, c_bits, c_name = choose("output", output, _OUTPUTS)
    names = _format_names(operands)
    matrix = read_operand(a, sfa, ("a", "sfa"), names[0], may_be_floats=False)
    vector = read_operand(b, sfb, ("b", "sfb"), names[1], may_be_floats=True)
    _require_axes(matrix.values, "a", {2: "[M, K/2]", 3: "[M, K/2, L]"})
    m, _, *batch = matrix.values.shape
    _require_axes(vector.values, "b", {3: "[rows, K/2, L]"} if batch else {1: "[K/2]", 2: "[rows, K/2]"})
    k = _length_of_rows(matrix, vector, 1, k)
    b_rows: tuple[int, ...] = vector.values.shape[:1] if vector.values.ndim > 1 else ()
    reason = f"an a of shape {list(matrix.values.shape)}"
    _require_shape(vector.values, "b", (*b_rows, vector.format.columns(k), *batch), reason)
    rows = len(_three_axes(vector.values))
    if matrix.scales is not None:
        _require_shape(matrix.scales, "sfa", (m, matrix.format.blocks(k), *batch), reason)
    if vector.scales is not None:
        sfb_rows: tuple[int, ...] = vector.scales.shape[:1] if vector.scales.ndim == vector.values.ndim > 1 else b_rows
        _require_shape(vector.scales, "sfb", (*sfb_rows, vector.format.blocks(k), *batch), reason)
        rows = min(rows, len(_three_axes(vector.scales)))
    if not 1 <= operator.index(n) <= rows:
        raise ValueError(f"n cannot be {n}; give 1 to {rows}, the rows that there are")

    c = _batch_last(np.empty((batch[0] if batch else 1, m, n), c_bits), bool(batch))
    _multiply(matrix, vector, c, k, alpha, c_type)
    result: Array = like(a, c if b_rows else c[:, 0], c_name)
    return result


def reference_linear(
    x: Array,
    weight: Array,
    weight_scales: Array,
    x_scales: Array | None = None,
    *,
    alpha: float = 1.0,
    output: Output | None = None,
    k: int | None = None,
    operands: Sequence[str] | None = None,
) -> Array:
    """`reference_gemv` in the shapes of a linear layer: x is [N, K], weight [M, K/2] and the result [N, M].

    All may have a leading axis L. `output` is x's type by default, or "f16" where x has scales.
    """
    names = _format_names(operands)
    a = read_operand(weight, weight_scales, ("weight", "weight_scales"), names[0], may_be_floats=False)
    b = read_operand(x, x_scales, ("x", "x_scales"), names[1], may_be_floats=True)
    c_type, c_bits, c_name = choose("output", output or ("f16" if b.scales is not None else b.format.name), _OUTPUTS)
    _require_axes(a.values, "weight", {2: "[M, K/2]", 3: "[L, M, K/2]"})
    *batch, m, _ = a.values.shape
    _require_axes(b.values, "x", {3: "[L, N, K]"} if batch else {2: "[N, K]"})
    n, k = b.values.shape[-2], _length_of_rows(a, b, -1, k)
    reason = f"a weight of shape {list(a.values.shape)}"
    _require_shape(b.values, "x", (*batch, n, b.format.columns(k)), reason)
    for operand, name, rows in ((a, "weight_scales", m), (b, "x_scales", n)):
        if operand.scales is not None:
            _require_shape(operand.scales, name, (*batch, rows, operand.format.blocks(k)), reason)

    out = np.empty((*batch, n, m), c_bits)
    if batch:
        a, b = a.with_batch_last(), b.with_batch_last()
    _multiply(a, b, out.T, k, alpha, c_type)
    result: Array = like(x, out, c_name)
    return result


def quantise(
    x: Array,
    format: Literal["nvfp4", "mxfp4", "mxfp8"] = "nvfp4",
    *,
    recipe: Literal["floor", "rceil", "ceil", "even"] | None = None,
) -> tuple[Array, Array, float]:
    """Returns (values, scales, global_scale), whose product is near x, which is [K], [rows, K] or [rows, K, L].

    The axis K becomes K/2 packed bytes in `values` and K/16 linear `scales`, rounded up. The MX formats have K/32
    scales, by `recipe` or else "floor", and a global scale of 1. MXFP8 has K values.
    """
    mx_type = choose("format", format, {"nvfp4": None, **_MX_TYPES})
    if mx_type is None and recipe is not None:
        raise ValueError("recipe is for 'mxfp4' and 'mxfp8'; 'nvfp4' has only one")
    mx_recipe = choose("recipe", "floor" if recipe is None else recipe, {"floor": 0, "rceil": 1, "ceil": 2, "even": 3})
    floats = host_floats(x, "x")
    _require_axes(floats, "x", {1: "[K]", 2: "[rows, K]", 3: "[rows, K, L]"})
    elements = _dense_batches(floats)
    batches, rows, k = elements.shape
    leading: tuple[int, ...] = (batches,) if floats.ndim == 1 else (batches, rows)
    values = np.empty((*leading, k if format == "mxfp8" else (k + 1) // 2), np.uint8)
    scales = np.empty((*leading, -(-k // (16 if mx_type is None else 32))), np.uint8)
    global_scale = ctypes.c_float(1)
    inputs, outputs = (elements.ctypes.data, rows, k, batches), (values.ctypes.data, scales.ctypes.data)
    if mx_type is None:
        _require_ok(_library().fp4check_quantise(*inputs, *outputs, ctypes.byref(global_scale)))
    else:
        _require_ok(_library().fp4check_quantise_mx(*inputs, mx_type, mx_recipe, *outputs))

    def typed(codes: NDArray[np.uint8], name: str) -> Any:
        return like(x, _batch_last(codes, floats.ndim == 3), "uint8" if isinstance(x, np.ndarray) else name)

    return (
        typed(values, "float8_e4m3fn" if format == "mxfp8" else PACKED),
        typed(scales, E4M3 if mx_type is None else "float8_e8m0fnu"),
        global_scale.value,
    )


@functools.lru_cache  # `linear` asks on every call.
def swizzled_bytes(layout: int, rows: int, columns: int) -> int:
    if any(ctypes.c_int64(count).value != count for count in (rows, columns)):  # ctypes would wrap it.
        raise ValueError(f"there cannot be {rows} by {columns} scales")
    size = ctypes.c_int64()
    _require_ok(_library().fp4check_swizzled_bytes(layout, rows, columns, ctypes.byref(size)))
    return size.value


def _scales_like(model: Array, batches: NDArray[np.uint8], has_batch_axis: bool) -> Array:
    scales = _batch_last(batches, has_batch_axis)
    result: Array = scales.view(model.dtype) if isinstance(model, np.ndarray) else like(model, scales, type_name(model))
    return result


def swizzle(scales: Array, layout: Swizzle = "128x4") -> Array:
    """Turns [rows, columns] scales into [bytes] of whole tiles, or [rows, columns, L] into [bytes, L].

    Each batch is contiguous, and its unused slots are zero. A vector's [columns] are one row.
    """
    number = choose("layout", layout, SWIZZLES)
    given: NDArray[np.uint8] = host_codes(scales, "scales", (E4M3, E8M0, "uint8"))
    _require_axes(given, "scales", {1: "[columns]", 2: "[rows, columns]", 3: "[rows, columns, L]"})
    linear = _dense_batches(given)
    batches, rows, columns = linear.shape
    tiles = np.empty((batches, swizzled_bytes(number, rows, columns)), np.uint8)
    for source, target in zip(linear, tiles, strict=True):
        _require_ok(_library().fp4check_swizzle(number, rows, columns, source.ctypes.data, target.ctypes.data))
    return _scales_like(scales, tiles, given.ndim == 3)


def unswizzle(scales: Array, rows: int, columns: int, layout: Swizzle = "128x4") -> Array:
    """The inverse of `swizzle`: turns [bytes] into [rows, columns], or [bytes, L] into [rows, columns, L]."""
    number = choose("layout", layout, SWIZZLES)
    rows, columns = operator.index(rows), operator.index(columns)
    given: NDArray[np.uint8] = host_codes(scales, "scales", (E4M3, E8M0, "uint8"))
    _require_axes(given, "scales", {1: "[bytes]", 2: "[bytes, L]"})
    size = swizzled_bytes(number, rows, columns)
    _require_shape(given, "scales", (size, *given.shape[1:]), f"{rows} by {columns} scales in the layout {layout}")
    tiles = np.ascontiguousarray(np.atleast_2d(given.T))
    linear = np.empty((len(tiles), rows, columns), np.uint8)
    for source, target in zip(tiles, linear, strict=True):
        _require_ok(_library().fp4check_unswizzle(number, rows, columns, source.ctypes.data, target.ctypes.data))
    return _scales_like(scales, linear, given.ndim == 2)
