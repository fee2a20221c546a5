"""Moves NumPy arrays and PyTorch tensors to the engine and back. PyTorch is never imported here."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

PACKED = "float4_e2m1fn_x2"
E4M3 = "float8_e4m3fn"
E8M0 = "float8_e8m0fnu"
_FLOATS = ("float16", "bfloat16", "float32", "float64")


def _is_tensor(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def type_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.") if _is_tensor(array) else str(array.dtype.name)


def require_type(array: Any, name: str, types: tuple[str, ...]) -> None:
    if not _is_tensor(array) and not isinstance(array, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array or a PyTorch tensor, not {type(array).__name__}")
    if type_name(array) not in types:
        raise TypeError(f"{name} must hold {', '.join(types[:-1])} or {types[-1]}, not {type_name(array)}")
    if 0 in array.shape:
        raise ValueError(f"{name} is empty: its shape is {list(array.shape)}")


def host_codes(array: Any, name: str, types: tuple[str, ...]) -> NDArray[Any]:
    """The elements' bits as integers. Copies only what is on a device, has a negative stride or is big-endian."""
    require_type(array, name, types)
    bits = {1: "uint8", 2: "int16", 4: "int32"}[array.dtype.itemsize]
    if _is_tensor(array):
        array = array.detach().resolve_neg().view(getattr(sys.modules["torch"], bits)).cpu().numpy()
    view = np.asarray(array, dtype=array.dtype.newbyteorder("=") if not array.dtype.isnative else None).view(bits)
    return view.copy() if any(stride < 0 for stride in view.strides) else view


def host_floats(array: Any, name: str) -> NDArray[np.float32]:
    require_type(array, name, _FLOATS)
    if _is_tensor(array):
        array = array.detach().cpu().float().resolve_neg().numpy()
    with np.errstate(over="ignore"):  # The engine names the element that is too large.
        return np.asarray(array, dtype=np.float32)


def like(model: Any, bits: NDArray[Any], wanted_type: str) -> Any:
    """Returns `bits` in the library and on the device of `model`, as `wanted_type` unless NumPy lacks that."""
    if _is_tensor(model):
        torch = sys.modules["torch"]
        if not hasattr(torch, wanted_type):
            raise ImportError(f"{wanted_type} needs PyTorch 2.8 or later, and this is {torch.__version__}")
        return torch.from_numpy(bits).to(model.device).view(getattr(torch, wanted_type))
    if wanted_type == "bfloat16":
        return (bits.astype(np.int32) << 16).view(np.float32)
    return bits if wanted_type in (PACKED, E4M3, E8M0) else bits.view(wanted_type)
