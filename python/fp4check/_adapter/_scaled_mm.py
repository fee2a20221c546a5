"""Stands in for `torch._scaled_mm` and `torch.nn.functional.scaled_mm` on FP4, where the device lacks them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from fp4check._adapter._host_budget import BUDGET
from fp4check._reference import reference_linear, unswizzle
from fp4check._worker import CannotRun, LeftOut

_OUTPUTS = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32"}
_BLOCK_SIZES = {torch.float8_e4m3fn: 16, torch.float8_e8m0fnu: 32}
_MOST_SPREAD_TERMS, _MOST_SPREAD_PRODUCTS = 1 << 31, 256


def _check(operator: Any, *args: Any) -> None:
    """PyTorch's own checks of the arguments, which it makes for tensors without data as it does for a GPU's."""

    def without_data(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

    operator(*tree_map_only(torch.Tensor, without_data, args))


def _linear_scales(tiles: torch.Tensor, rows: int, k: int) -> torch.Tensor:
    codes = unswizzle(tiles.view(torch.uint8).reshape(-1).cpu(), rows, -(-k // _BLOCK_SIZES[tiles.dtype]))
    return codes.view(tiles.dtype)


def _product(
    a: torch.Tensor,
    b: torch.Tensor,
    scales_a: Sequence[torch.Tensor],
    scales_b: Sequence[torch.Tensor],
    bias: torch.Tensor | None,
    out_dtype: torch.dtype | None,
) -> torch.Tensor:
    """Each list of scales holds the blocks', and may go on with one for the whole tensor."""
    if a.shape[1] != b.shape[0]:
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({list(a.shape)} and {list(b.shape)})")
    if out_dtype not in _OUTPUTS or scales_a[0].dtype not in _BLOCK_SIZES:
        raise CannotRun(f"the stand-in for scaled_mm has no {out_dtype} output from {scales_a[0].dtype} scales")
    if a.is_cuda and torch.cuda.is_current_stream_capturing():
        raise LeftOut  # The reference runs on the host.
    k = 2 * a.shape[1]
    BUDGET.spend(a.shape[0] * b.shape[1] * k / _MOST_SPREAD_TERMS + 1 / _MOST_SPREAD_PRODUCTS)
    alpha = torch.ones((), dtype=torch.float32, device="cpu")
    for scale in (*scales_a[1:], *scales_b[1:]):
        alpha = alpha * scale.cpu().reshape(())
    result = reference_linear(
        b.t().view(torch.uint8).cpu(),
        a.view(torch.uint8).cpu(),
        _linear_scales(scales_a[0], a.shape[0], k),
        _linear_scales(scales_b[0], b.shape[1], k),
        alpha=float(alpha),
        output=_OUTPUTS[out_dtype] if bias is None else "f32",  # type: ignore[arg-type]
    ).t()
    if bias is not None:
        result = (result + bias.cpu().float()).to(out_dtype)
    return result.contiguous().to(a.device)


def _first_form(
    a: torch.Tensor,
    b: torch.Tensor,
    scale_a: torch.Tensor,
    scale_b: torch.Tensor,
    bias: torch.Tensor | None = None,
    scale_result: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> torch.Tensor:
    if scale_a.dtype == torch.float8_e8m0fnu and hasattr(torch.ops.aten, "_scaled_mm_v2"):
        # The checks of this form take MXFP4's bytes for elements.
        recipe, swizzle = (
            [torch.nn.functional.ScalingType.BlockWise1x32.value],
            [torch.nn.functional.SwizzleType.SWIZZLE_32_4_4.value],
        )
        _check(
            torch.ops.aten._scaled_mm_v2, a, b, [scale_a], recipe, swizzle, [scale_b], recipe, swizzle, bias, out_dtype
        )
    else:
        _check(torch.ops.aten._scaled_mm, a, b, scale_a, scale_b, bias, scale_result, out_dtype, use_fast_accum)
    return _product(a, b, [scale_a], [scale_b], bias, out_dtype)


def _second_form(a: torch.Tensor, b: torch.Tensor, *rest: Any) -> torch.Tensor:
    _check(torch.ops.aten._scaled_mm_v2, a, b, *rest)
    scales_a, _, _, scales_b, _, _, bias, out_dtype, *_ = rest
    return _product(a, b, scales_a, scales_b, bias, out_dtype)


def install(devices: Sequence[str], note: Callable[[str], None]) -> torch.library.Library:
    """`devices` are dispatch keys. `note` is told each name that is used. It lasts as long as what this returns."""
    library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]

    def replace(name: str, public_name: str, stand_in: Callable[..., torch.Tensor], device: str) -> None:
        has_own = torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", device)
        own = torch.library.get_kernel(f"aten::{name}", device) if has_own else None

        def kernel(keys: torch.DispatchKeySet, a: torch.Tensor, b: torch.Tensor, *rest: Any) -> Any:
            if a.dtype == b.dtype == torch.float4_e2m1fn_x2:
                note(public_name)
                return stand_in(a, b, *rest)
            if own is None:
                raise NotImplementedError(f"{public_name} does not take {a.dtype} here")
            return own.call_boxed(keys, a, b, *rest)

        library.impl(name, kernel, device, with_keyset=True)  # type: ignore[no-untyped-call]

    forms = (("_scaled_mm", "torch._scaled_mm", _first_form), ("_scaled_mm_v2", "scaled_mm", _second_form))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That kernels are overridden.
        for name, public_name, stand_in in forms:
            # Before 2.9, PyTorch's own kernel could not be kept for other types.
            for device in devices if hasattr(torch.ops.aten, name) and hasattr(torch.library, "get_kernel") else ():
                replace(name, public_name, stand_in, device)
    return library
