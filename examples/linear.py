"""A linear layer with NVFP4 weights and 16-bit tokens. Check it with `fp4check check examples/linear.py`.

The last three names are the glue. The rest stands for your library, in plain PyTorch so that it needs no GPU.
"""

import torch

MAGNITUDES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
VALUES = torch.cat([MAGNITUDES, -MAGNITUDES])


def dequantise(weight: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """From [M, K/2] bytes and [M, K/16] scales to [M, K], which is exact in fp16 and in bf16."""
    codes = torch.stack([weight & 15, weight >> 4], dim=-1).flatten(-2)
    return VALUES.to(weight.device)[codes.long()] * scales.float().repeat_interleave(16, dim=-1)


def scaled_linear(x: torch.Tensor, dense: torch.Tensor, global_scale: torch.Tensor) -> torch.Tensor:
    """The global scale comes after the sum, since folding it into the weights would round each of them."""
    return (x.float() @ dense.T * global_scale).to(x.dtype)


fp4check_contract = {
    "device": "cuda" if torch.cuda.is_available() else "cpu",
    "operands": [["nvfp4", "f16"], ["nvfp4", "bf16"]],
    "max_n": 16,
    "max_l": 1,
}


def fp4check_prepare(weight: torch.Tensor, weight_scales: torch.Tensor) -> torch.Tensor:
    return dequantise(weight, weight_scales)


def fp4check_gemv(x: torch.Tensor, prepared: torch.Tensor, alpha: torch.Tensor) -> torch.Tensor:
    return scaled_linear(x, prepared, alpha)
