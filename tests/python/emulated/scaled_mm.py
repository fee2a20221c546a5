"""A linear layer around PyTorch's FP4 product. FAULT in the environment switches a bug on."""

import os

import torch
from torch.nn import functional

FAULT = os.environ.get("FAULT", "")

fp4check_contract = {
    "operands": [["nvfp4", "nvfp4"]],
    "max_l": 1,
    "max_n": 4,
    "m_multiple": 1 if FAULT == "ragged" else 16,
    "k_multiple": 32,
    "layouts": ["dense"],
    "scale_layouts": ["linear"],
    "streams": False,
}


def tiled(scales):
    rows, columns = (-(-size // tile) * tile for size, tile in zip(scales.shape, (128, 4), strict=True))
    padded = torch.zeros(rows, columns, dtype=torch.uint8, device=scales.device)
    padded[: scales.shape[0], : scales.shape[1]] = scales.view(torch.uint8)
    order = (0, 3, 1, 2, 4) if FAULT == "order" else (0, 3, 2, 1, 4)
    return padded.view(-1, 4, 32, columns // 4, 4).permute(order).flatten().view(scales.dtype)


def fp4check_gemv(x, x_scales, weight, weight_scales):
    a, b = x.view(torch.float4_e2m1fn_x2), weight.view(torch.float4_e2m1fn_x2).t()
    if len(x) % 2:
        return torch._scaled_mm(a, b, tiled(x_scales), tiled(weight_scales), out_dtype=torch.float16)
    recipe, swizzle = functional.ScalingType.BlockWise1x16, functional.SwizzleType.SWIZZLE_32_4_4
    return functional.scaled_mm(
        a, b, tiled(x_scales), recipe, tiled(weight_scales), recipe, swizzle, swizzle, output_dtype=torch.float16
    )
