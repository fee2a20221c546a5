"""Humming's layer with MXFP4 weights. Its stream-K adds the slices of a long row in the output's type."""

import torch
from humming.layer import HummingLayer
from humming.tune import get_heuristics_config

# For fp16 tokens it recodes the scales to five bits, and says that they hold these exponents.
sizes = {"m_multiple": 128, "k_multiple": 128, "max_n": 16, "max_l": 1, "scale_exponents": [-14, 15]}
fp4check_contract = {"operands": [["mxfp4", "f16"], ["mxfp4", "bf16"]], "output_roundings": 256, **sizes}


def fp4check_prepare(x: torch.Tensor, weight: torch.Tensor, weight_scales: torch.Tensor) -> HummingLayer:
    config = {"quant_method": "mxfp4"}
    layer = HummingLayer(shape_n=len(weight), shape_k=x.shape[1], weight_config=config, torch_dtype=x.dtype).cuda()
    layer.load_from_tensors({"weight": weight, "weight_scale": weight_scales.view(torch.uint8)})
    layer.transform()
    return layer


def fp4check_gemv(x: torch.Tensor, prepared: HummingLayer) -> object:
    # Its own choice of kernels, less those for more tokens, which would take minutes to compile.
    ranges = [one for one in get_heuristics_config(prepared.humming_config) if one[0] <= 16]
    return prepared(x, tuning_config=ranges)
