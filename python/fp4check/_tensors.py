"""Wraps the engine's buffers as the tensors that the contest passes."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

import torch
from torch import float4_e2m1fn_x2  # By name, so that a PyTorch before 2.8 gives an ImportError.

from fp4check._worker import Arguments, Extras, Tensor

# By fp4check_type.
_DTYPES = (float4_e2m1fn_x2, torch.float8_e4m3fn, torch.float16, torch.bfloat16, torch.float32)
_BLOCK_SIZE = 16


class _DeviceBytes:
    def __init__(self, address: int, size: int) -> None:
        self.__cuda_array_interface__ = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def _view(tensor: Tensor, shape: Sequence[int], byte_strides: Sequence[int], on_gpu: bool) -> torch.Tensor:
    dtype = _DTYPES[tensor.type]
    size = dtype.itemsize + sum((count - 1) * stride for count, stride in zip(shape, byte_strides, strict=True))
    if on_gpu:
        flat = torch.as_tensor(_DeviceBytes(tensor.data, size), device="cuda")
    else:
        flat = torch.frombuffer((ctypes.c_uint8 * size).from_address(tensor.data), dtype=torch.uint8)
    return flat.view(dtype).as_strided(shape, [stride // dtype.itemsize for stride in byte_strides])


def _linear(tensor: Tensor, shape: Sequence[int], on_gpu: bool) -> torch.Tensor:
    return _view(tensor, shape, (tensor.row_stride, tensor.col_stride, tensor.batch_stride), on_gpu)


def _tiled(tensor: Tensor, rows: int, blocks: int, batches: int, on_gpu: bool) -> torch.Tensor:
    across = ceil_div(blocks, 4)
    shape = (32, 4, ceil_div(rows, 128), 4, across, batches)
    return _view(tensor, shape, (16, 4, across * 512, 1, 512, tensor.batch_stride), on_gpu)


def contest_inputs(args: Arguments, extras: Extras) -> tuple[torch.Tensor, ...]:
    """Returns (a, b, sfa, sfb, sfa_permuted, sfb_permuted, c).

    Each case has a version of its own, as if its values had been copied in, so a cache that minds versions is right
    between cases. Within a case the version stays, as it does when the allocator gives an address to a new tensor.
    """
    packed, blocks, on_gpu = args.k // 2, ceil_div(args.k, _BLOCK_SIZE), extras.on_gpu
    tensors = (
        _linear(args.a, (args.m, packed, args.l), on_gpu),
        _linear(args.b, (extras.b_rows, packed, args.l), on_gpu),
        _linear(args.sfa, (args.m, blocks, args.l), on_gpu),
        _linear(args.sfb, (extras.b_rows, blocks, args.l), on_gpu),
        _tiled(extras.sfa_tiles, args.m, blocks, args.l, on_gpu),
        _tiled(extras.sfb_tiles, extras.b_rows, blocks, args.l, on_gpu),
        _linear(args.c, (args.m, 1, args.l), on_gpu),
    )
    # PyTorch has no public way to set a version.
    torch._C._autograd._unsafe_set_version_counter(tensors, (extras.case_number,) * len(tensors))
    return tensors
