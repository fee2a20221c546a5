"""fp4check.linear as a kernel. It raises if an output's bits depend on the other tokens, rows or batches."""

import torch

import fp4check

fp4check_contract = {
    "operands": [["nvfp4", "bf16"], ["mxfp4", "f16"]],
    "max_n": 40,
    "k_multiple": 2,
    "layouts": ["dense", "padded", "strided"],
    "scale_layouts": ["linear", "128x4", "8x4"],
}


def fp4check_gemv(x, weight, weight_scales, weight_scale_layout, alpha, out_dtype):
    options = {"weight_scale_layout": weight_scale_layout, "out_dtype": out_dtype}
    together = fp4check.linear(x, weight, weight_scales, alpha, **options)
    rows = slice(-1, None) if weight_scale_layout == "linear" else slice(None)
    alone = fp4check.linear(x[-1, -1], weight[-1, rows], weight_scales[-1, rows], float(alpha), **options)
    assert torch.equal(alone.view(torch.uint8), together[-1, -1, rows].view(torch.uint8))
    return together
