"""The quantiser and the loader against Model Optimizer and compressed-tensors, which write the checkpoints here."""

import copy
import sys

import numpy as np
import pytest

if sys.version_info < (3, 11):
    pytest.skip("both libraries need Python 3.11", allow_module_level=True)

import modelopt.torch.quantization as mtq
import torch
from compressed_tensors import ModelCompressor
from compressed_tensors.compressors.mxfp4.base import MXFP4PackedCompressor
from compressed_tensors.compressors.mxfp8.base import MXFP8QuantizationCompressor
from compressed_tensors.compressors.nvfp4.base import NVFP4PackedCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config, preset_name_to_scheme
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from modelopt.torch.export import export_hf_checkpoint
from modelopt.torch.export.diffusers_utils import swizzle_nvfp4_scales
from modelopt.torch.export.unified_export_hf import _postprocess_safetensors
from modelopt.torch.quantization.qtensor import MXFP4QTensor, MXFP8QTensor, NVFP4QTensor
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.torch import load_file, save_file
from transformers import Llama4ForCausalLM, Llama4TextConfig, LlamaConfig, LlamaForCausalLM
from weights_probe import E4M3, Layer, Probe, unpack

SCHEME = preset_name_to_scheme("NVFP4A16", ["Linear"])
DOWN = "model.layers.0.mlp.down_proj.weight"  # 128 x 80: five blocks, which is no whole number of tiles.
QUERY = "model.layers.0.self_attn.q_proj.weight"  # 128 x 128: its scales have one shape in every layout.


@pytest.fixture
def probe(tmp_path):
    return Probe(tmp_path)


def bits(tensor):
    return tensor.view(torch.uint8).numpy()


def gaussian(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def modelopt_tensors(weight):
    packed, scales, factor = NVFP4QTensor.quantize(weight, 16)
    return {"weight": packed._quantized_data, "weight_scale": scales, "weight_scale_2": factor}


def modelopt(weight):
    values, scales, factor = modelopt_tensors(weight).values()
    return Layer(bits(values), bits(scales), factor.numpy())


def calibrate(weight):
    """What llm-compressor's min-max observer does with the library's functions."""
    divisor = generate_gparam(weight.min(), weight.max())
    blocks = weight.unflatten(-1, (-1, 16))
    scales, _ = calculate_qparams(blocks.amin(-1), blocks.amax(-1), SCHEME.weights, divisor)
    return {"weight_scale": scales, "weight_global_scale": divisor}


def compressed_tensors(weight):
    stored = NVFP4PackedCompressor.compress({"weight": weight, **calibrate(weight)}, SCHEME)
    factor = 1 / stored["weight_global_scale"]
    return Layer(bits(stored["weight_packed"]), bits(stored["weight_scale"]), factor.numpy())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_model_optimizer_gives_the_same_bits(probe, dtype):
    weight = (gaussian(512, 1024) * torch.logspace(0, -3, 512)[:, None]).to(dtype)
    weight[weight == 0] = 0  # The sign of zero has a test of its own.
    ours, theirs = probe.quantise(weight.float().numpy()), modelopt(weight)
    assert ours.factor == theirs.factor
    assert_array_equal(ours.scales, theirs.scales)
    assert_array_equal(ours.values, theirs.values)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_compressed_tensors_differs_only_at_ties(probe, dtype):
    weight = gaussian(512, 1024).to(dtype).float()
    ours, theirs = probe.quantise(weight.numpy()), compressed_tensors(weight)
    assert_allclose(ours.factor.item(), theirs.factor.item(), rtol=2.0**-22)
    exact = weight.double().numpy() / ours.factor
    wanted = np.abs(exact).reshape(512, -1, 16).max(axis=-1) / 6
    midpoints = (ours.scales.view(E4M3).astype(float) + theirs.scales.view(E4M3).astype(float)) / 2
    same = ours.scales == theirs.scales
    assert same.mean() > 0.98
    assert_allclose(wanted[~same], midpoints[~same], rtol=2.0**-21)
    differ = (unpack(ours.values) != unpack(theirs.values)) & same.repeat(16, axis=1)
    assert_allclose(weight.numpy()[differ], (ours.dequantised() + theirs.dequantised())[differ] / 2, rtol=2.0**-21)


def test_compressed_tensors_rounds_more_often_in_bfloat16(probe):
    weight = gaussian(512, 1024).bfloat16()
    ours, theirs = probe.quantise(weight.float().numpy()), compressed_tensors(weight)
    assert ours.factor != theirs.factor
    assert_allclose(ours.factor.item(), theirs.factor.item(), rtol=2.0**-7)
    assert np.abs(ours.scales.astype(int) - theirs.scales).max() == 1


def test_the_edges_differ_as_documented(probe):
    weight = torch.zeros(1, 48)
    weight[0, :3] = torch.tensor([2688, -0.0, -1])  # The global scale is 1. The second block stays zero.
    weight[0, 32] = 0.004  # Its block's scale rounds to 0.
    layers = probe.quantise(weight.numpy()), modelopt(weight), compressed_tensors(weight)
    scales = [layer.scales.view(E4M3).astype(float)[0].tolist() for layer in layers]
    assert scales == [[448, 0, 2**-9], [448, 1, 2**-9], [448, 0.125, 0.125]]
    codes = [unpack(layer.values)[0, [0, 1, 2, 32]].tolist() for layer in layers]
    assert codes == [[7, 8, 8, 4], [7, 0, 8, 4], [7, 0, 8, 0]]


def test_whole_tensors_at_the_edges_differ_as_documented(probe):
    zeros, tiny = torch.zeros(1, 16), torch.full((1, 16), 1e-37)
    assert probe.quantise(zeros.numpy()).factor == compressed_tensors(zeros).factor == 1
    assert (modelopt(zeros).factor, modelopt(zeros).scales.item() & 0x7F) == (0, 0x7F)
    assert probe.quantise(tiny.numpy()).factor == 2.0**-126
    assert 0 < modelopt(tiny).factor < 2.0**-126
    assert compressed_tensors(tiny).factor == 1
    for bad in np.nan, np.inf:
        weight = torch.ones(1, 32)
        weight[0, 0] = bad
        assert not np.isfinite(modelopt(weight).factor)
        assert compressed_tensors(weight).scales[0, 0] & 0x7F == 0x7F


@pytest.fixture(scope="module")
def llama():
    torch.manual_seed(1)
    sizes = {"vocab_size": 32, "hidden_size": 128, "intermediate_size": 80, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(num_hidden_layers=1, architectures=["LlamaForCausalLM"], **sizes)).bfloat16()


@pytest.fixture(scope="module")
def modelopt_folder(llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("modelopt")
    model = mtq.quantize(copy.deepcopy(llama), mtq.NVFP4_DEFAULT_CFG, lambda model: model(torch.arange(8)[None]))
    export_hf_checkpoint(model, export_dir=folder, max_shard_size="9KB")
    return folder


@pytest.fixture(scope="module")
def compressed_folder(llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compressed")
    model = copy.deepcopy(llama)
    apply_quantization_config(model, QuantizationConfig(config_groups={"all": SCHEME}, ignore=["lm_head"]))
    for module in model.modules():
        if hasattr(module, "weight_scale"):
            for name, value in calibrate(module.weight.data).items():
                getattr(module, name).data.copy_(value)
    ModelCompressor.from_pretrained_model(model).compress_model(model)
    model.save_pretrained(folder, max_shard_size="9KB")
    return folder


def tensors_in(folder):
    return {name: tensor for file in folder.glob("*.safetensors") for name, tensor in load_file(file).items()}


def assert_holds_the_model(layers, llama):
    """Only the embedding and the head were left as floats, and every layer is the model's to within FP4's error."""
    weights = {name: weight for name, weight in llama.state_dict().items() if weight.ndim == 2}
    assert {name.removesuffix("_packed") for name in layers} == set(weights)
    for name, layer in layers.items():
        weight = weights[name.removesuffix("_packed")].double().numpy()
        assert (layer.original is None) == ("proj" in name)
        assert np.linalg.norm(layer.dequantised() - weight) < 0.11 * np.linalg.norm(weight)


def test_a_model_optimizer_checkpoint_loads_as_it_is(probe, llama, modelopt_folder):
    layers, stored = probe.layers(modelopt_folder), tensors_in(modelopt_folder)
    assert_holds_the_model(layers, llama)
    for name in DOWN, QUERY:
        packed = NVFP4QTensor(llama.state_dict()[name].shape, torch.float32, stored[name])
        scales, factor = stored[name + "_scale"], stored[name + "_scale_2"]
        assert_array_equal(layers[name].values, bits(stored[name]))
        assert_array_equal(layers[name].scales, bits(scales))
        theirs = packed.dequantize(scale=scales, double_scale=factor, block_sizes={-1: 16})
        assert_allclose(layers[name].dequantised(), theirs, rtol=2.0**-22)


def test_a_compressed_tensors_checkpoint_loads_as_it_is(probe, llama, compressed_folder):
    layers, stored = probe.layers(compressed_folder), tensors_in(compressed_folder)
    assert_holds_the_model(layers, llama)
    for name in DOWN, QUERY:
        layer = layers[name + "_packed"]
        parts = {f"weight_{part}": stored[f"{name}_{part}"] for part in ("packed", "scale", "global_scale")}
        assert_array_equal(layer.values, bits(parts["weight_packed"]))
        assert_array_equal(layer.scales, bits(parts["weight_scale"]))
        assert layer.factor.item() == (1 / parts["weight_global_scale"]).item()
        theirs = NVFP4PackedCompressor.decompress(parts, SCHEME)["weight"]  # In bfloat16.
        assert_allclose(layer.dequantised(), theirs.float(), rtol=2.0**-7)
    assert list(probe.layers(compressed_folder, tensor="*down_proj.weight")) == [DOWN + "_packed"]


@pytest.mark.parametrize("kind", ["mxfp4", "mxfp8"])
def test_mx_from_compressed_tensors_loads_as_it_is(probe, tmp_path, kind):
    compressor = MXFP4PackedCompressor if kind == "mxfp4" else MXFP8QuantizationCompressor
    scheme = preset_name_to_scheme(kind.upper() + "A16", ["Linear"])
    weight = gaussian(13, 96) * torch.logspace(0, -3, 96)
    blocks = weight.unflatten(-1, (-1, 32))
    scales, _ = calculate_qparams(blocks.amin(-1), blocks.amax(-1), scheme.weights)
    stored = compressor.compress({"weight": weight, "weight_scale": scales}, scheme)
    save_file({f"up.{name}": tensor for name, tensor in stored.items()}, tmp_path / "mx.safetensors")
    (layer,) = probe.layers(tmp_path / "mx.safetensors").values()
    assert layer.format == kind
    assert_array_equal(layer.dequantised(), compressor.decompress(stored, scheme)["weight"].float())


@pytest.mark.parametrize("kind", ["mxfp4", "mxfp8"])
def test_mx_from_model_optimizer_loads_as_it_is(probe, tmp_path, kind):
    weight = gaussian(13, 96) * torch.logspace(0, -3, 96)
    packed, scales = MXFP4QTensor.quantize(weight, 32) if kind == "mxfp4" else MXFP8QTensor.quantize(weight)
    save_file({"up.weight": packed._quantized_data, "up.weight_scale": scales.view(13, 3)}, tmp_path / "mx.safetensors")
    layer = probe.layers(tmp_path / "mx.safetensors")["up.weight"]
    assert layer.format == kind
    assert_array_equal(layer.dequantised(), packed.dequantize(scale=scales, block_sizes={-1: 32}))


def test_the_transposed_experts_of_llama_4_load_as_floats_and_as_model_optimizer_exports_them(probe, tmp_path):
    torch.manual_seed(1)
    sizes = {"vocab_size": 32, "hidden_size": 64, "intermediate_size": 48, "num_local_experts": 2, "head_dim": 16}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = Llama4TextConfig(num_hidden_layers=1, architectures=["Llama4ForCausalLM"], **sizes, **heads)
    model = Llama4ForCausalLM(config).bfloat16()
    stacks = {name: weight.clone() for name, weight in model.state_dict().items() if weight.ndim == 3}
    save_file(stacks, tmp_path / "floats.safetensors")
    mtq.quantize(model, mtq.NVFP4_DEFAULT_CFG, lambda model: model(torch.arange(8)[None]))
    export_hf_checkpoint(model, export_dir=tmp_path / "export")
    floats, layers = probe.layers(tmp_path / "floats.safetensors"), probe.layers(tmp_path / "export")
    stored = tensors_in(tmp_path / "export")
    assert (len(floats), probe.unread(tmp_path / "export")) == (4, [])
    for name, stack in stacks.items():
        values, scales = (stored[name + part].transpose(1, 2).contiguous() for part in ("", "_weight_scale"))
        packed = NVFP4QTensor(stack.transpose(1, 2).shape, torch.float32, values)
        theirs = packed.dequantize(scale=scales, double_scale=stored[name + "_weight_scale_2"], block_sizes={-1: 16})
        for i, weight in enumerate(stack.transpose(1, 2).float().numpy()):
            assert_array_equal(floats[f"{name}[{i}]"].original, weight)
            assert_allclose(layers[f"{name}[{i}]"].dequantised(), theirs[i], rtol=2.0**-22)
            assert np.linalg.norm(theirs[i].numpy() - weight) < 0.11 * np.linalg.norm(weight)


def test_fp4_in_signed_bytes_loads_under_e8m0_scales(probe, tmp_path):
    path = tmp_path / "w.safetensors"
    scale = torch.full((2, 1), 120, dtype=torch.uint8).view(torch.float8_e8m0fnu)
    save_file({"up.weight": torch.full((2, 16), 0x22, dtype=torch.int8), "up.scale": scale}, path)
    assert probe.layers(path)["up.weight"].dequantised().sum(axis=1).tolist() == [0.25, 0.25]


def test_damaged_mxfp8_is_refused(probe, tmp_path):
    path = tmp_path / "w.safetensors"
    values = torch.ones(4, 64).to(torch.float8_e4m3fn)
    save_file({"up.weight": values, "up.weight_scale": torch.ones(3, 2, dtype=torch.uint8)}, path)
    probe.refuses(path, "'up.weight_scale'", "which needs [4, 2]")
    values[3, 40] = torch.nan
    save_file({"up.weight": values, "up.weight_scale": torch.ones(4, 2, dtype=torch.uint8)}, path)
    probe.refuses(path, "'up.weight'", "NaN value (0x7F) at row 3, column 40")


def test_scales_that_model_optimizer_tiled_need_the_flag(probe, modelopt_folder, tmp_path):
    path = tmp_path / "tiled.safetensors"
    save_file(tensors_in(modelopt_folder), path)
    _postprocess_safetensors(tmp_path, hf_quant_config={"quant_algo": "NVFP4"}, enable_swizzle_layout=True)
    probe.refuses(path, path, DOWN + "_scale", "--scales 128x4", tensor=DOWN)
    probe.refuses(path, "it fits --scales 128x4", tensor=DOWN, scales="linear")
    probe.refuses(path, "--scales linear|128x4|8x4", tensor=QUERY)
    tiled = probe.layers(path, scales="128x4")
    for name, layer in probe.layers(modelopt_folder).items():
        assert_array_equal(tiled[name].dequantised(), layer.dequantised())


@pytest.fixture
def edited(tmp_path):
    """Saves a matrix from Model Optimizer with some of its tensors changed. None removes one."""

    def write(matrix=None, **changes):
        tensors = modelopt_tensors(gaussian(13, 80) if matrix is None else matrix) | changes
        tensors = {f"up.{name}": tensor.contiguous() for name, tensor in tensors.items() if tensor is not None}
        save_file(tensors, tmp_path / "edited.safetensors")
        return tmp_path / "edited.safetensors"

    return write


def test_flat_scales_load_in_each_layout_whatever_their_padding(probe, edited):
    linear = modelopt_tensors(gaussian(13, 80))["weight_scale"].view(torch.uint8)
    small = torch.nn.functional.pad(linear, (0, 3, 0, 3), value=0xFF).view(2, 8, 2, 4).transpose(1, 2)
    tensors = {f"up.{name}": tensor for name, tensor in modelopt_tensors(gaussian(13, 80)).items()}
    large = swizzle_nvfp4_scales(tensors)["up.weight_scale"]
    shapes = [("linear", linear.flatten()), ("8x4", small.flatten()), ("128x4", large.view(32, 32))]
    for layout, scales in shapes:
        path = edited(weight_scale=scales)
        probe.refuses(path, f"--scales {layout}")
        assert_array_equal(probe.layers(path, scales=layout)["up.weight"].scales, linear)


def test_mixed_names_need_the_flag(probe, edited):
    four = torch.tensor([4.0])
    path = edited(weight_scale_2=None, weight_global_scale=four)
    probe.refuses(path, path, "'up.weight_global_scale'", "--global-scale multiplies|divides")
    assert probe.layers(path, global_scale="multiplies")["up.weight"].factor == 4
    assert probe.layers(path, global_scale="divides")["up.weight"].factor == 0.25
    path = edited(weight_scale_2=four * 2, weight_global_scale=four)
    probe.refuses(path, "--global-scale")
    assert probe.layers(path, global_scale="multiplies")["up.weight"].factor == 8
    assert probe.layers(path, global_scale="divides")["up.weight"].factor == 0.25


def test_values_may_be_typed_as_fp4(probe, edited):
    values = modelopt_tensors(gaussian(13, 80))["weight"]
    assert_array_equal(probe.layers(edited(weight=values.view(torch.float4_e2m1fn_x2)))["up.weight"].values, values)


def test_a_stack_shares_a_global_scale_or_has_one_each(probe, edited):
    stack = gaussian(3, 4, 32)
    stored = modelopt_tensors(stack)
    shared = probe.layers(edited(stack))
    each = probe.layers(edited(stack, weight_scale_2=torch.tensor([1.0, 2.0, 3.0])))
    for i in range(3):
        layer = shared[f"up.weight[{i}]"]
        assert_array_equal(layer.values, bits(stored["weight"][i]))
        assert_array_equal(layer.scales, bits(stored["weight_scale"][i]))
        assert (layer.factor.item(), each[f"up.weight[{i}]"].factor.item()) == (stored["weight_scale_2"].item(), i + 1)


def scales_with(code):
    scales = torch.full((13, 5), 0x38, dtype=torch.uint8)
    scales[12, 3] = code
    return scales.view(torch.float8_e4m3fn)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"weight_scale": scales_with(0x7F)}, "NaN scale (0x7F) at row 12, block 3"),
        ({"weight_scale": scales_with(0xB8)}, "negative scale (0xB8) at row 12, block 3"),
        ({"weight_scale": None}, "lacks its block scales, 'up.weight_scale'"),
        ({"weight_scale": scales_with(1)[:12]}, "which needs [13, 5]"),
        ({"weight_scale": scales_with(1).T}, "which needs [13, 5]"),
        ({"weight_scale": torch.ones(13, 5)}, "is not F8_E4M3"),
        ({"weight_scale_2": None}, "lacks its global scale, 'up.weight_scale_2'"),
        ({"weight_scale_2": torch.ones(2)}, "must be one float"),
        ({"weight_scale_2": torch.tensor(np.nan)}, "holds nan"),
        ({"weight_scale_2": torch.tensor(np.inf)}, "holds inf"),
        ({"weight_scale_2": torch.tensor(-0.5)}, "holds -0.5"),
        ({"weight_scale_2": torch.tensor(0.0)}, "holds 0"),
        ({"comfy_quant": torch.zeros(9, dtype=torch.uint8)}, "order of nibbles"),
    ],
)
def test_a_bad_checkpoint_is_refused(probe, edited, changes, cause):
    path = edited(**changes)
    probe.refuses(path, path, "tensor 'up.weight", cause)


def test_flags_that_cannot_apply_are_refused(probe, edited):
    probe.refuses(edited(), "drop --transpose", transpose=True)
    probe.refuses(edited(weight_scale_2=torch.tensor(1e-40)), "too small to divide by", global_scale="divides")
