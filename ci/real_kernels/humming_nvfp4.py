"""Humming's layer with NVFP4 weights. Its stream-K adds the slices of a long row in the output's type."""

from humming.layer import HummingLayer
from torch import Tensor

sizes = {"m_multiple": 128, "k_multiple": 128, "max_n": 16, "max_l": 1}
fp4check_contract = {"operands": [["nvfp4", "f16"], ["nvfp4", "bf16"]], "output_roundings": 256, **sizes}


def fp4check_prepare(x: Tensor, weight: Tensor, weight_scales: Tensor, alpha: Tensor) -> HummingLayer:
    config = {"quant_method": "modelopt", "quant_algo": "nvfp4"}
    layer = HummingLayer(shape_n=len(weight), shape_k=x.shape[1], weight_config=config, torch_dtype=x.dtype).cuda()
    layer.load_from_tensors({"weight": weight, "weight_scale": weight_scales, "weight_scale_2": alpha.view(1)})
    layer.transform()
    return layer


def fp4check_gemv(x: Tensor, prepared: HummingLayer) -> object:
    return prepared(x)
