"""torchao's linear layer with NVFP4 weights and a global scale, on the CPU."""

import torch
from torch import Tensor
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor

# It multiplies the weights by the global scale and rounds them to x's type, which is a rounding to bf16 on the way.
fp4check_contract = {"device": "cpu", "operands": [["nvfp4", "bf16"]], "accumulate": "bf16", "max_n": 16, "max_l": 1}


def fp4check_gemv(x: Tensor, weight: Tensor, weight_scales: Tensor, alpha: Tensor) -> Tensor:
    return torch.nn.functional.linear(x, NVFP4Tensor(weight, weight_scales, 16, x.dtype, per_tensor_scale=alpha))
