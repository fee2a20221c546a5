"""torchao's linear layer with NVFP4 weights, on the CPU. torchao_nvfp4_scaled.py adds the global scale."""

import torch
from torch import Tensor
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor

sizes = {"max_n": 16, "max_l": 1, "scale_layouts": ["linear", "128x4"]}
fp4check_contract = {"device": "cpu", "operands": [["nvfp4", "f16"], ["nvfp4", "bf16"], ["nvfp4", "f32"]], **sizes}


def fp4check_gemv(x: Tensor, weight: Tensor, weight_scales: Tensor) -> Tensor:
    is_swizzled = weight_scales.ndim == 1
    scales = weight_scales.view(32 * -(-len(weight) // 128), -1) if is_swizzled else weight_scales  # The same bytes.
    return torch.nn.functional.linear(x, NVFP4Tensor(weight, scales, 16, x.dtype, is_swizzled_scales=is_swizzled))
