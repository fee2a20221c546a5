"""A sound kernel that first tries fp4check.linear on what it has to refuse, and on the edges of what it takes."""

import functools

import pytest
import torch

import fp4check


@functools.cache
def try_arguments():
    x = torch.ones(2, 3, 64, dtype=torch.float16, device="cuda")
    weight = torch.full((5, 32), 0x22, dtype=torch.uint8, device="cuda")
    scales = torch.full((5, 4), 0x40, dtype=torch.uint8, device="cuda")
    assert fp4check.linear(x, weight, scales).tolist() == [[[128.0] * 5] * 3] * 2
    assert fp4check.linear(x[0, 0], weight, scales[:, :2] * 2, 0.25).tolist() == [32.0] * 5
    assert fp4check.linear(x[:0], weight, scales).shape == (0, 3, 5)
    for arguments, options, error, message in [
        ((x.cpu(), weight, scales), {}, TypeError, "x must be a PyTorch tensor on a CUDA device"),
        ((x, weight, scales.cpu()), {}, TypeError, "weight_scales must be .* the same CUDA device"),
        ((x.float(), weight, scales), {}, TypeError, "x must hold float16 or bfloat16"),
        ((x[..., :32], weight, scales), {}, ValueError, r"x must have the shape \[..., 64\]"),
        ((x, weight[None], scales[None]), {}, ValueError, r"x must have the shape \[1, N, 64\]"),
        ((x, weight, scales[:4]), {}, ValueError, r"\[5, 4\] for nvfp4 or \[5, 2\] for mxfp4, not \[4, 4\]"),
        ((x[..., :16], weight[:, :8], scales[:, :1]), {}, ValueError, "fits both formats"),
        ((x, weight, scales), {"weight_scale_layout": "128x4"}, ValueError, r"\[512\] for nvfp4"),
        ((x, weight, scales), {"out_dtype": torch.int32}, TypeError, "out_dtype must be one of"),
        ((x, weight, scales, x), {}, ValueError, "alpha must be one float32"),
        ((x, weight, scales, 1e39), {}, ValueError, "alpha must be finite"),
    ]:
        with pytest.raises(error, match=message):
            fp4check.linear(*arguments, **options)


def fp4check_gemv(x, weight, weight_scales):
    try_arguments()
    return fp4check.linear(x, weight, weight_scales)
