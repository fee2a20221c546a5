"""A linear layer of PyTorch's operators, which are given numbers where their signatures have tensors."""

import torch

fp4check_contract = {"operands": [["nvfp4", "bf16"]], "max_l": 1}


def fp4check_gemv(x, weight, weight_scales):
    codes = torch.stack([weight & 15, torch.bitwise_right_shift(weight, 4)], -1).flatten(1).int()
    exponents = codes // 2 % 4
    significands = (codes & 1 | 2 * (exponents > 0)).double()
    values = torch.ldexp(significands, exponents.clamp(min=1) - 2) * (1 - (8 & codes) // 4)
    return (x.double() @ (values * weight_scales.double().repeat_interleave(16, 1)).T).float()
