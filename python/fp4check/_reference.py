"""<fp4check/reference.h> on arrays. The batch axis is the last one, as in kernel.h and the contest, and is optional."""

from __future__ import annotations

import ctypes
import functools
import operator
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from fp4check._arrays import PACKED, SCALES, host_bytes, host_floats, like, type_name
from fp4check._installation import reference_library
from fp4check._worker import Arguments, Tensor

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", NDArray[Any], "torch.Tensor")
Output = Literal["f16", "bf16", "f32"]
Swizzle = Literal["128x4", "8x4"]

# The numbers are those of kernel.h.
_E2M1X2, _E4M3 = 0, 1
_OUTPUTS = {"f16": (2, np.int16, "float16"), "bf16": (3, np.int16, "bfloat16"), "f32": (4, np.int32, "float32")}
_SWIZZLES = {"128x4": 1, "8x4": 2}
_REFUSED = 1
_BLOCK_SIZE = 16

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
        raise (ValueError if status == _REFUSED else MemoryError)(_library().fp4check_last_error().decode())


def _choose(name: str, word: str, choices: dict[str, _Choice]) -> _Choice:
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


def _blocks(k: int) -> int:
    return -(-k // _BLOCK_SIZE)


def reference_gemv(
    a: Array, b: Array, sfa: Array, sfb: Array, *, alpha: float = 1.0, output: Output = "f16", k: int | None = None
) -> Array:
    """The exact product, times alpha in fp32, rounded once to `output`.

    a is [M, K/2, L] and sfa [M, K/16, L], rounded up, with linear scales. b and sfb are the same with any number of
    rows, of which row 0 is the vector. The result is [M, 1, L]. Without L it is [M, 1], or [M] if b has one axis.
    Give `k` if K is odd. NumPy has no bf16, so there such outputs come as float32.
    """
    c_type, c_bits, c_name = _choose("output", output, _OUTPUTS)
    matrix, vector = host_bytes(a, "a", PACKED), host_bytes(b, "b", PACKED)
    matrix_scales, vector_scales = host_bytes(sfa, "sfa", SCALES), host_bytes(sfb, "sfb", SCALES)
    _require_axes(matrix, "a", {2: "[M, K/2]", 3: "[M, K/2, L]"})
    m, packed, *batch = matrix.shape
    k = 2 * packed if k is None else operator.index(k)
    if (k + 1) // 2 != packed:
        raise ValueError(f"k cannot be {k}: rows of {packed} bytes hold {2 * packed - 1} or {2 * packed} elements")
    _require_axes(vector, "b", {3: "[rows, K/2, L]"} if batch else {1: "[K/2]", 2: "[rows, K/2]"})
    b_rows: tuple[int, ...] = vector.shape[:1] if vector.ndim > 1 else ()
    reason = f"an a of shape {list(matrix.shape)}"
    _require_shape(vector, "b", (*b_rows, packed, *batch), reason)
    _require_shape(matrix_scales, "sfa", (m, _blocks(k), *batch), reason)
    sfb_rows: tuple[int, ...] = vector_scales.shape[:1] if vector_scales.ndim == vector.ndim > 1 else b_rows
    _require_shape(vector_scales, "sfb", (*sfb_rows, _blocks(k), *batch), reason)

    batches = batch[0] if batch else 1
    c = _batch_last(np.empty((batches, m, 1), c_bits), bool(batch))
    tensors: list[Tensor] = [_describe(matrix, _E2M1X2), _describe(vector, _E2M1X2)]
    tensors += [_describe(matrix_scales, _E4M3), _describe(vector_scales, _E4M3), _describe(c, c_type)]
    arguments = Arguments(ctypes.sizeof(Arguments), m, k, batches, *tensors, float(alpha))
    _require_ok(_library().fp4check_reference_gemv(ctypes.byref(arguments)))
    result: Array = like(a, c if b_rows else c[:, 0], c_name)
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
    mx_type = _choose("format", format, {"nvfp4": None, "mxfp4": _E2M1X2, "mxfp8": _E4M3})
    if mx_type is None and recipe is not None:
        raise ValueError("recipe is for 'mxfp4' and 'mxfp8'; 'nvfp4' has only one")
    mx_recipe = _choose("recipe", "floor" if recipe is None else recipe, {"floor": 0, "rceil": 1, "ceil": 2, "even": 3})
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
        typed(scales, SCALES if mx_type is None else "float8_e8m0fnu"),
        global_scale.value,
    )


def _swizzled_bytes(layout: int, rows: int, columns: int) -> int:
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
    number = _choose("layout", layout, _SWIZZLES)
    given: NDArray[np.uint8] = host_bytes(scales, "scales", SCALES)
    _require_axes(given, "scales", {1: "[columns]", 2: "[rows, columns]", 3: "[rows, columns, L]"})
    linear = _dense_batches(given)
    batches, rows, columns = linear.shape
    tiles = np.empty((batches, _swizzled_bytes(number, rows, columns)), np.uint8)
    for source, target in zip(linear, tiles, strict=True):
        _require_ok(_library().fp4check_swizzle(number, rows, columns, source.ctypes.data, target.ctypes.data))
    return _scales_like(scales, tiles, given.ndim == 3)


def unswizzle(scales: Array, rows: int, columns: int, layout: Swizzle = "128x4") -> Array:
    """The inverse of `swizzle`: turns [bytes] into [rows, columns], or [bytes, L] into [rows, columns, L]."""
    number = _choose("layout", layout, _SWIZZLES)
    rows, columns = operator.index(rows), operator.index(columns)
    given: NDArray[np.uint8] = host_bytes(scales, "scales", SCALES)
    _require_axes(given, "scales", {1: "[bytes]", 2: "[bytes, L]"})
    size = _swizzled_bytes(number, rows, columns)
    _require_shape(given, "scales", (size, *given.shape[1:]), f"{rows} by {columns} scales in the layout {layout}")
    tiles = np.ascontiguousarray(np.atleast_2d(given.T))
    linear = np.empty((len(tiles), rows, columns), np.uint8)
    for source, target in zip(tiles, linear, strict=True):
        _require_ok(_library().fp4check_unswizzle(number, rows, columns, source.ctypes.data, target.ctypes.data))
    return _scales_like(scales, linear, given.ndim == 2)
