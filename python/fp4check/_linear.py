"""The built-in kernel `tokens` on PyTorch's tensors."""

from __future__ import annotations

import ctypes
import functools
from typing import TYPE_CHECKING, Literal

from fp4check._arrays import E4M3, E8M0, PACKED, require_type, type_name
from fp4check._installation import kernel_library
from fp4check._operands import FORMATS, Format
from fp4check._reference import REFUSED, SWIZZLES, choose, swizzled_bytes
from fp4check._worker import Arguments, Tensor

if TYPE_CHECKING:
    import torch

ScaleLayout = Literal["linear", "128x4", "8x4"]

_LAYOUTS = {"linear": 0, **SWIZZLES}
_FLOAT_IDS = {one.value_type: one.value_id for one in FORMATS.values() if one.scale_type is None}


@functools.cache
def _library() -> ctypes.CDLL:
    is_emulated = hasattr(ctypes.CDLL(None), "fp4check_emulate")  # Inside a check that has no GPU.
    return ctypes.CDLL(str(kernel_library("emulated/tokens" if is_emulated else "tokens")))


def _scale_shape(weights: Format, weight: torch.Tensor, k: int, layout: ScaleLayout) -> tuple[int, ...]:
    *batch, m, _ = weight.shape
    if layout == "linear":
        return (*batch, m, weights.blocks(k))
    return (*batch, swizzled_bytes(SWIZZLES[layout], m, weights.blocks(k)) if m * k > 0 else 0)


def _format_of(weight: torch.Tensor, scales: torch.Tensor, k: int, layout: ScaleLayout) -> Format:
    """Scales that come as uint8 tell it by their number."""
    require_type(scales, "weight_scales", (E4M3, E8M0, "uint8"))
    typed = [one for one in (FORMATS["nvfp4"], FORMATS["mxfp4"]) if type_name(scales) in (one.scale_type, "uint8")]
    shapes = {one: _scale_shape(one, weight, k, layout) for one in typed}
    fitting = [one for one in typed if shapes[one] == tuple(scales.shape)]
    if not fitting:
        wanted = " or ".join(f"{list(shape)} for {one.name}" for one, shape in shapes.items())
        raise ValueError(f"{layout} weight_scales must have the shape {wanted}, not {list(scales.shape)}")
    if len(fitting) > 1:
        raise ValueError(f"at K = {k} the shape of weight_scales fits both formats; view them as {E4M3} or {E8M0}")
    return fitting[0]


def _require_fitting(x: torch.Tensor, weight: torch.Tensor) -> None:
    require_type(weight, "weight", (PACKED, "uint8"))
    if type_name(x) not in ("float16", "bfloat16"):
        raise TypeError(f"x must hold float16 or bfloat16, not {type_name(x)}")
    if weight.ndim not in (2, 3):
        raise ValueError(f"weight must have the shape [M, K/2] or [L, M, K/2], not {list(weight.shape)}")
    *batch, _, columns = weight.shape
    if x.ndim == 0 or (x.shape[-1] + 1) // 2 != columns or (batch and list(x.shape[:-2]) != batch):
        wanted = f"[{batch[0]}, N, {2 * columns}]" if batch else f"[..., {2 * columns}]"
        raise ValueError(f"x must have the shape {wanted} for a weight of {list(weight.shape)}, not {list(x.shape)}")


def _describe(tensor: torch.Tensor, type_id: int) -> Tensor:
    """From [rows, columns], with or without a leading axis L."""
    batches, rows, columns = (stride * tensor.element_size() for stride in (0, *tensor.stride())[-3:])
    return Tensor(tensor.data_ptr(), type_id, 0, rows, columns, batches)


def _describe_scales(scales: torch.Tensor, weights: Format, layout: ScaleLayout) -> Tensor:
    if layout == "linear":
        return _describe(scales, weights.scale_id)
    if scales.stride(-1) != 1:
        raise ValueError(f"the bytes of {layout} weight_scales must be adjacent")
    return Tensor(scales.data_ptr(), weights.scale_id, SWIZZLES[layout], 0, 0, (0, *scales.stride())[-2])


def linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    weight_scales: torch.Tensor,
    alpha: float | torch.Tensor = 1.0,
    *,
    weight_scale_layout: ScaleLayout = "linear",
    out_dtype: torch.dtype | None = None,
) -> torch.Tensor:
    """alpha * x @ W.T for NVFP4 or MXFP4 weights, on the current stream. It has no gradient.

    x is [..., K] in fp16 or bf16, weight [M, K/2] and weight_scales [M, K/block], or flat if they are swizzled. The
    result is [..., M], by default in x's type. For a stack of L weights, each has a leading axis L, and x is [L, N, K].
    An alpha that is a tensor is read on the device.
    """
    import torch

    tensors = {"x": x, "weight": weight, "weight_scales": weight_scales}
    if isinstance(alpha, torch.Tensor):
        if alpha.numel() != 1 or alpha.dtype != torch.float32:
            raise ValueError(f"alpha must be one float32, not {list(alpha.shape)} of {type_name(alpha)}")
        tensors["alpha"] = alpha
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor) or not tensor.is_cuda or tensor.device != x.device:
            raise TypeError(f"{name} must be a PyTorch tensor on {'a' if name == 'x' else 'the same'} CUDA device")
    choose("weight_scale_layout", weight_scale_layout, _LAYOUTS)
    _require_fitting(x, weight)
    m, k = weight.shape[-2], x.shape[-1]
    weights = _format_of(weight, weight_scales, k, weight_scale_layout)
    tokens = x if weight.ndim == 3 else x.reshape(-1, k)
    out = x.new_empty((*tokens.shape[:-1], m), dtype=out_dtype)
    if type_name(out) not in _FLOAT_IDS:
        raise TypeError(f"out_dtype must be one of {', '.join(_FLOAT_IDS)}, not {type_name(out)}")
    if out.numel() > 0:
        arguments = Arguments(
            size=ctypes.sizeof(Arguments),
            m=m,
            k=k,
            l=len(weight) if weight.ndim == 3 else 1,
            n=tokens.shape[-2],
            a=_describe(weight, weights.value_id),
            b=_describe(tokens, _FLOAT_IDS[type_name(x)]),
            sfa=_describe_scales(weight_scales, weights, weight_scale_layout),
            c=_describe(out.mT, _FLOAT_IDS[type_name(out)]),
            alpha=1.0 if isinstance(alpha, torch.Tensor) else alpha,
            alpha_pointer=alpha.data_ptr() if isinstance(alpha, torch.Tensor) else 0,
            stream=torch.cuda.current_stream(x.device).cuda_stream,
        )
        with torch.cuda.device(x.device):
            status = _library().fp4check_gemv(ctypes.byref(arguments))
        if status == REFUSED:
            raise ValueError("alpha must be finite in fp32, K at most 2^20, and M less than 2^31")
        if status != 0:
            raise RuntimeError("CUDA could not launch the kernel, which needs a GPU of sm_80 or later")
    return out.view(*x.shape[:-1], m)
