"""Wraps the engine's buffers as the tensors that a Python kernel is given."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

import torch
from torch import float4_e2m1fn_x2  # By name, so that a PyTorch before 2.8 gives an ImportError.

from fp4check._worker import Arguments, Extras, Tensor

# By fp4check_type.
_DTYPES = (float4_e2m1fn_x2, torch.float8_e4m3fn, torch.float16, torch.bfloat16, torch.float32, torch.float8_e8m0fnu)
_BLOCK_SIZES = {torch.float8_e4m3fn: 16, torch.float8_e8m0fnu: 32}
# By fp4check_layout.
_LAYOUTS = ("linear", "128x4", "8x4")
_TILE_ROWS = {"128x4": 128, "8x4": 8}


class _DeviceBytes:
    def __init__(self, address: int, size: int) -> None:
        self.__cuda_array_interface__ = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def _view(
    address: int, dtype: torch.dtype, shape: Sequence[int], byte_strides: Sequence[int], on_gpu: bool
) -> torch.Tensor:
    size = dtype.itemsize + sum((count - 1) * stride for count, stride in zip(shape, byte_strides, strict=True))
    if on_gpu:
        flat = torch.as_tensor(_DeviceBytes(address, size), device="cuda")
    else:
        flat = torch.frombuffer((ctypes.c_uint8 * size).from_address(address), dtype=torch.uint8)
    return flat.view(dtype).as_strided(shape, [stride // dtype.itemsize for stride in byte_strides])


def _linear(tensor: Tensor, shape: Sequence[int], on_gpu: bool) -> torch.Tensor:
    return _view(
        tensor.data, _DTYPES[tensor.type], shape, (tensor.row_stride, tensor.col_stride, tensor.batch_stride), on_gpu
    )


def _tiled(tensor: Tensor, rows: int, blocks: int, batches: int, on_gpu: bool) -> torch.Tensor:
    across = ceil_div(blocks, 4)
    shape = (32, 4, ceil_div(rows, 128), 4, across, batches)
    return _view(tensor.data, _DTYPES[tensor.type], shape, (16, 4, across * 512, 1, 512, tensor.batch_stride), on_gpu)


def _set_versions(tensors: tuple[torch.Tensor, ...], case_number: int) -> None:
    """Each case has a version of its own, as if its values had been copied in, so a cache that minds versions is right
    between cases. Within a case the version stays, as it does when the allocator gives an address to a new tensor.
    """
    # PyTorch has no public way to set a version.
    torch._C._autograd._unsafe_set_version_counter(tensors, (case_number,) * len(tensors))


def contest_inputs(args: Arguments, extras: Extras) -> tuple[torch.Tensor, ...]:
    """Returns (a, b, sfa, sfb, sfa_permuted, sfb_permuted, c). In the GEMM task, the tokens are `a`."""
    packed, blocks, on_gpu = args.k // 2, ceil_div(args.k, _BLOCK_SIZES[torch.float8_e4m3fn]), extras.on_gpu
    rows = args.n if extras.takes_tokens else extras.b_rows
    pairs = [
        (_linear(args.a, (args.m, packed, args.l), on_gpu), _linear(args.b, (rows, packed, args.l), on_gpu)),
        (_linear(args.sfa, (args.m, blocks, args.l), on_gpu), _linear(args.sfb, (rows, blocks, args.l), on_gpu)),
        (
            _tiled(extras.sfa_tiles, args.m, blocks, args.l, on_gpu),
            _tiled(extras.sfb_tiles, rows, blocks, args.l, on_gpu),
        ),
    ]
    c = _linear(args.c, (args.m, args.n, args.l), on_gpu)
    if extras.takes_tokens:
        pairs = [(of_tokens, of_weights) for of_weights, of_tokens in pairs]
        token_stride = c.stride(1) if args.n > 1 else args.m * c.stride(0)
        c = c.as_strided((args.n, args.m, args.l), (token_stride, c.stride(0), c.stride(2)))
    tensors = (*pairs[0], *pairs[1], *pairs[2], c)
    _set_versions(tensors, extras.case_number)
    return tensors


def named_inputs(args: Arguments, extras: Extras) -> dict[str, object]:
    """Returns each of KERNEL_NAMES but `prepared`."""
    if args.l > 1 and not extras.has_batch_axis:
        raise ValueError(f"L is {args.l}, and under max_l = 1 the tensors have no axis for it")

    def view(tensor: Tensor, shape: Sequence[int], strides: Sequence[int]) -> torch.Tensor:
        dtype = torch.uint8 if _DTYPES[tensor.type] == float4_e2m1fn_x2 else _DTYPES[tensor.type]
        if extras.has_batch_axis:
            shape, strides = (args.l, *shape), (tensor.batch_stride, *strides)
        return _view(tensor.data, dtype, shape, strides, extras.on_gpu)

    def values(tensor: Tensor, rows: int) -> torch.Tensor:
        columns = ceil_div(args.k, 2) if _DTYPES[tensor.type] == float4_e2m1fn_x2 else args.k
        return view(tensor, (rows, columns), (tensor.row_stride, tensor.col_stride))

    def scales(tensor: Tensor, rows: int, allocated_rows: int) -> torch.Tensor | None:
        if not tensor.data:
            return None
        blocks = ceil_div(args.k, _BLOCK_SIZES[_DTYPES[tensor.type]])
        if height := _TILE_ROWS.get(_LAYOUTS[tensor.layout]):
            return view(tensor, (ceil_div(allocated_rows, height) * height * ceil_div(blocks, 4) * 4,), (1,))
        return view(tensor, (rows, blocks), (tensor.row_stride, tensor.col_stride))

    # With one token the engine's stride for it means nothing, while libraries take it for the length of a row.
    token_stride = args.c.col_stride if args.n > 1 else args.m * args.c.row_stride
    tensors = {
        "weight": values(args.a, args.m),
        "x": values(args.b, args.n),
        "weight_scales": scales(args.sfa, args.m, args.m),
        "x_scales": scales(args.sfb, args.n, extras.b_rows),
        "alpha": _view(args.alpha_pointer, torch.float32, (), (), extras.on_gpu),
        "out": view(args.c, (args.n, args.m), (token_stride, args.c.row_stride)),
    }
    _set_versions(tuple(tensor for tensor in tensors.values() if tensor is not None), extras.case_number)
    return {
        **tensors,
        "weight_scale_layout": _LAYOUTS[args.sfa.layout],
        "x_scale_layout": _LAYOUTS[args.sfb.layout] if args.sfb.data else None,
        "out_dtype": _DTYPES[args.c.type],
    }
