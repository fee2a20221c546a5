"""torchao's linear layer with MX weights and tokens, on the path that it emulates on the CPU."""

import torch
from torch import Tensor
from torchao.prototype.mx_formats.mx_tensor import MXTensor
from torchao.quantization.quantize_.common import KernelPreference

operands = [["mxfp4", "mxfp4"], ["mxfp4", "mxfp8"], ["mxfp8", "mxfp8"]]
fp4check_contract = {"device": "cpu", "operands": operands, "outputs": ["bf16", "f32"], "max_n": 16, "max_l": 1}


def wrap(values: Tensor, scales: Tensor, dtype: torch.dtype) -> MXTensor:
    element = torch.float4_e2m1fn_x2 if values.dtype == torch.uint8 else values.dtype
    return MXTensor(values, scales, element, 32, dtype, KernelPreference.EMULATED, None, False)


def fp4check_gemv(x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor, out_dtype: torch.dtype) -> Tensor:
    return torch.nn.functional.linear(wrap(x, x_scales, out_dtype), wrap(weight, weight_scales, out_dtype))
