"""The loader and the MX quantisers against torchao, MLX, gguf and transformers' reader of gpt-oss."""

import sys

import numpy as np
import pytest

if sys.version_info < (3, 11):
    pytest.skip("the producers are installed from Python 3.11 on", allow_module_level=True)

import gguf
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.torch import save_file
from torchao.prototype.mx_formats.config import ScaleCalculationMode
from torchao.prototype.mx_formats.mx_tensor import MXTensor, to_mx
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor, per_tensor_amax_to_scale
from torchao.prototype.safetensors.safetensors_support import flatten_tensor_state_dict
from transformers.integrations.mxfp4 import convert_moe_packed_tensors
from weights_probe import Probe

ELEMENTS = {"mxfp4": torch.float4_e2m1fn_x2, "mxfp8": torch.float8_e4m3fn}
Ggml = gguf.GGMLQuantizationType


@pytest.fixture
def probe(tmp_path):
    return Probe(tmp_path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def bits(tensor):
    return tensor.view(torch.uint8).numpy()


def weights(*shape):
    """Gaussian, with blocks of many sizes, so that a scale from the wrong place shows."""
    random = np.random.default_rng(shape)
    sizes = np.exp2(random.uniform(-5, 0, (*shape[:-1], shape[-1] // 16))).repeat(16, axis=-1)
    return torch.from_numpy((random.standard_normal(shape) * sizes).astype(np.float32))


def assert_holds(layers, name, expected, kind, rtol=0):
    stack = {f"{name}[{i}]": matrix for i, matrix in enumerate(expected)} if expected.ndim == 3 else {name: expected}
    for own, matrix in stack.items():
        assert (layers[own].format, layers[own].original) == (kind, None)
        assert_allclose(layers[own].dequantised(), matrix, rtol=rtol)


def torchao_codes(matrix, kind, recipe):
    scales, values = to_mx(torch.from_numpy(matrix), ELEMENTS[kind], 32, ScaleCalculationMode(recipe))
    return bits(values), bits(scales)


@pytest.mark.parametrize("recipe", ["floor", "rceil", "ceil", "even"])
@pytest.mark.parametrize("kind", ELEMENTS)
def test_torchao_gives_the_same_bits(probe, kind, recipe):
    gaussian = weights(256, 1024).numpy() * np.logspace(-25, 36, 256, dtype=np.float32)[:, None]
    # Every value and tie of both types is a bfloat16. Each is tried as a block's largest, and under a scale of 1.
    coarse = np.arange(0x3A00, 0x4400, dtype=np.uint32) << 16
    largest = coarse.view(np.float32)[:, None] * np.linspace(-1, 1, 32, dtype=np.float32)
    near = np.concatenate([coarse - 1, coarse, coarse + 1]).view(np.float32)
    top = np.float32(4 if kind == "mxfp4" else 256)
    under = np.minimum(near, 1.99 * top)[:, None] * np.array([1, -1] * 16, np.float32)
    under[:, :2] = top, -0.0
    is_on_a_step = (under[:, 2].view(np.uint32) & 0xFFFF == 1) & (under[:, 2] > top)  # See the next test.
    matrix = np.concatenate([gaussian.reshape(-1, 32), largest, under[~is_on_a_step]])
    ours = probe.quantise(matrix, format=kind, recipe=recipe)
    values, scales = torchao_codes(matrix, kind, recipe)
    assert_array_equal(ours.scales, scales)
    assert_array_equal(ours.values, values)
    assert ours.factor == 1


def test_the_edges_differ_from_torchao_as_documented(probe):
    matrix = np.zeros((3, 32), np.float32)
    matrix[:, 0] = -0.0, 2.0**-125, np.nextafter(np.float32(6 * 2.0**-20), np.float32(1))
    ours = probe.quantise(matrix, format="mxfp4", recipe="rceil")
    assert (ours.scales[:, 0].tolist(), ours.values[:, 0].tolist()) == ([0, 0, 108], [0, 6, 5])
    values, scales = torchao_codes(matrix, "mxfp4", "rceil")
    assert (scales[:, 0].tolist(), values[:, 0].tolist()) == ([0, 0, 107], [8, 0, 7])
    assert torchao_codes(matrix, "mxfp4", "floor")[0][1, 0] == 4


def torchao_tensor(kind, weight, swizzled=False):
    if kind in ELEMENTS:
        return MXTensor.to_mx(weight, ELEMENTS[kind], is_swizzled_scales=swizzled)
    largest = weight.abs().amax((1, 2), keepdim=True) if weight.ndim == 3 else weight.abs().max()
    return NVFP4Tensor.to_nvfp4(weight, 16, per_tensor_amax_to_scale(largest), is_swizzled_scales=swizzled)


def save_torchao(path, tensors, without=None):
    flat, metadata = flatten_tensor_state_dict(tensors)
    save_file({name: tensor for name, tensor in flat.items() if name != without}, path, metadata)


@pytest.mark.parametrize("swizzled", [False, True])
@pytest.mark.parametrize("kind", ["nvfp4", *ELEMENTS])
def test_a_torchao_checkpoint_loads_as_it_is(probe, path, kind, swizzled):
    shapes = {"odd": (200, 160), "tile": (128, 128), "small": (32, 512), "stack": (3, 128, 64), "short": (2, 100, 64)}
    tensors = {f"{name}.weight": torchao_tensor(kind, weights(*shape), swizzled) for name, shape in shapes.items()}
    save_torchao(path, tensors | {"odd.bias": torch.ones(200)})
    layers = probe.layers(path)
    assert (len(layers), probe.unread(path)) == (8, [])
    for name in shapes:
        theirs = tensors[f"{name}.weight"].dequantize(torch.float32).numpy()
        assert_holds(layers, f"{name}._weight_qdata", theirs, kind, rtol=2.0**-22)
    assert list(probe.layers(path, tensor="odd.weight")) == ["odd._weight_qdata"]


def test_torchao_may_do_without_a_global_scale_but_not_lose_a_part(probe, path):
    plain = NVFP4Tensor.to_nvfp4(weights(8, 64))
    save_torchao(path, {"up.weight": plain})
    assert_holds(probe.layers(path), "up._weight_qdata", plain.dequantize(torch.float32).numpy(), "nvfp4")
    for kind, lost in [("nvfp4", "per_tensor_scale"), ("nvfp4", "scale"), ("mxfp8", "scale")]:
        save_torchao(path, {"up.weight": torchao_tensor(kind, weights(8, 64))}, f"up._weight_{lost}")
        probe.refuses(path, "'up._weight_qdata'", "lacks its", f"'up._weight_{lost}'")


@pytest.mark.parametrize("element", ["fp6_e2m3", torch.float8_e5m2])
@pytest.mark.parametrize("swizzled", [False, True])
def test_other_mx_types_of_torchao_are_named_and_not_read(probe, path, element, swizzled):
    other = MXTensor.to_mx(weights(128, 64), element, is_swizzled_scales=swizzled)
    save_torchao(path, {"up.weight": other, "head.weight": weights(4, 16)})
    assert (list(probe.layers(path)), probe.unread(path)) == (["head.weight"], ["up._weight_qdata"])


def test_an_mlx_checkpoint_loads_as_it_is(probe, path):
    import mlx.core as mx
    from mlx import nn

    kinds = ("nvfp4", "mxfp4", "mxfp8")
    model = nn.Module()
    for mode in (*kinds, "affine"):
        linear = nn.Linear(192, 24)
        linear.weight = mx.array(weights(24, 192).numpy())
        model[mode] = linear.to_quantized(mode=mode)
    experts = mx.quantize(mx.array(weights(3, 8, 64).numpy()), mode="mxfp4")
    model.experts = dict(zip(("weight", "scales"), experts, strict=True))
    model.save_weights(str(path))
    layers = probe.layers(path)
    assert (len(layers), probe.unread(path)) == (6, ["affine.weight"])
    for name, mode in [*zip(kinds, kinds, strict=True), ("experts", "mxfp4")]:
        theirs = mx.dequantize(model[name]["weight"], model[name]["scales"], mode=mode, dtype=mx.float32)
        assert_holds(layers, f"{name}.weight", np.array(theirs), mode)


def gpt_oss_parts(stem, **changes):
    scales, values = to_mx(weights(3, 10, 96), ELEMENTS["mxfp4"], 32)
    parts = {"blocks": values.view(torch.uint8).view(3, 10, 3, 16), "scales": scales.view(torch.uint8)} | changes
    return {stem + name: part.contiguous() for name, part in parts.items() if part is not None}


@pytest.mark.parametrize("stem", ["mlp.experts.gate_up_proj_", "block.0.mlp.mlp1_weight."])
def test_gpt_oss_loads_under_both_its_names(probe, path, stem):
    parts = gpt_oss_parts(stem)
    save_file(parts | {stem[:-1].removesuffix("_weight") + "_bias": torch.ones(3, 10)}, path)
    layers = probe.layers(path)
    assert (len(layers), probe.unread(path)) == (3, [])
    theirs = convert_moe_packed_tensors(*parts.values(), dtype=torch.float32).transpose(1, 2).numpy()
    assert_holds(layers, stem + "blocks", theirs, "mxfp4")
    assert list(probe.layers(path, tensor=stem[:-1] + "[2]")) == [stem + "blocks[2]"]


@pytest.mark.parametrize(
    ("scales", "cause"),
    [
        (None, "lacks its block scales, 'up_scales'"),
        (torch.ones(3, 10, 2, dtype=torch.uint8), "which needs [3, 10, 3]: one scale for every 32"),
        (torch.ones(2, 10, 3, dtype=torch.uint8), "which needs [3, 10, 3]"),
        (torch.ones(3, 10, 3), "is not U8 or F8_E8M0"),
        (torch.arange(166, 256).to(torch.uint8).view(3, 10, 3), "NaN scale (0xFF) at row 9, block 2 of matrix 2"),
    ],
)
def test_damaged_gpt_oss_is_refused(probe, path, scales, cause):
    save_file(gpt_oss_parts("up_", scales=scales) | {"head": torch.ones(4, 16)}, path)
    probe.refuses(path, path, "tensor 'up_", cause)


def save_gguf(path, tensors, alignment=None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list(["a", "bc"])
    writer.add_array("nested", [[1, 2], [3]])
    if alignment:
        writer.add_custom_alignment(alignment)
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def ggml(kind, *shape):
    if kind != Ggml.NVFP4:
        return gguf.quantize(weights(*shape).numpy(), kind), kind
    # The package decodes NVFP4 and cannot make it. Any bytes will do, under scales that are numbers.
    blocks = np.random.default_rng(shape).integers(0, 256, (*shape[:-1], shape[-1] // 64, 36), np.uint8)
    blocks[..., :4] %= 0x7F
    return blocks.reshape(*shape[:-1], -1), kind


GGUF_MODEL = {
    "mx.weight": ggml(Ggml.MXFP4, 7, 96),
    "mx_exps.weight": ggml(Ggml.MXFP4, 3, 5, 64),
    "mx_exps.bias": ggml(Ggml.F32, 3, 16),
    "bare.weight": ggml(Ggml.NVFP4, 7, 64),
    "nv.weight": ggml(Ggml.NVFP4, 7, 192),
    "nv.scale": (np.array([0.25], np.float32), None),
    "nv.input_scale": (np.array([3], np.float32), None),
    "nv_exps.weight": ggml(Ggml.NVFP4, 3, 5, 128),
    "nv_exps.scale": (np.array([1, 2, 4], np.float32), None),
    "half.weight": ggml(Ggml.F16, 3, 48),
    "brain.weight": ggml(Ggml.BF16, 3, 48),
    "float_exps.weight": ggml(Ggml.F32, 2, 3, 16),
    "table.weight": (np.ones((4, 2), np.int32), None),
    "output.weight": ggml(Ggml.Q8_0, 4, 64),
}


@pytest.mark.parametrize("options", [{}, {"alignment": 256}, {"split_max_tensors": 5}])
def test_a_gguf_model_loads_as_it_is(probe, tmp_path, options):
    (tmp_path / "model").mkdir()
    save_gguf(tmp_path / "model" / "m.gguf", GGUF_MODEL, **options)
    theirs = {name: gguf.dequantize(*tensor) for name, tensor in GGUF_MODEL.items() if tensor[1] is not None}
    theirs["nv.weight"] *= 0.25
    theirs["nv_exps.weight"] *= np.array([1, 2, 4])[:, None, None]
    for given in tmp_path / "model", max((tmp_path / "model").iterdir()):
        layers = probe.layers(given)
        assert (len(layers), probe.unread(given)) == (13, ["output.weight"])
        for name in "mx.weight", "mx_exps.weight", "bare.weight", "nv.weight", "nv_exps.weight":
            assert_holds(layers, name, theirs[name], GGUF_MODEL[name][1].name.lower())
        for name in "half.weight", "brain.weight":
            assert_array_equal(layers[name].original, theirs[name])
        assert_array_equal(layers["float_exps.weight[1]"].original, theirs["float_exps.weight"][1])


def test_every_other_ggml_type_has_the_size_that_gguf_gives_it(probe, tmp_path):
    plain = {"F32", "F16", "BF16", "F64", "I8", "I16", "I32", "I64", "MXFP4", "NVFP4", "Q8_1"}
    sizes = {kind: size for kind, size in gguf.GGML_QUANT_SIZES.items() if kind.name not in plain}
    for kind, (_, size) in sizes.items():  # With 32 rows, no padding follows the last tensor.
        tensors = {"head": ggml(Ggml.F32, 2, 16), "up": (np.zeros((32, size), np.uint8), kind)}
        path = save_gguf(tmp_path / "m.gguf", tensors)
        assert probe.unread(path) == ["up"]
        path.write_bytes(path.read_bytes()[:-1])
        probe.refuses(path, f"cut off: tensor 'up' needs {32 * size} bytes")


def replacing(old, new):
    return lambda data: data.replace(old, new, 1)


def numbers(*values, size=8):
    return b"".join(value.to_bytes(size, "little") for value in values)


UP = b"up.weight" + numbers(2, size=4)
UP_ENTRY = UP + numbers(64, 2) + numbers(39, size=4)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:30], "cut off: its header"),
        (lambda data: data[:-60], "cut off: tensor 'uq.weight'"),
        (lambda data: b"GGUG" + data[4:], "not a GGUF file"),
        (lambda data: data[:4] + numbers(1, size=4) + data[8:], "version 1"),
        (lambda data: data[:4] + b"\0\0\0\3" + data[8:], "big-endian"),
        (lambda data: data[:16] + numbers(2**60) + data[24:], "cut off: its header"),
        (
            replacing(b"nested" + numbers(9, size=4), b"nested" + numbers(13, size=4)),
            "key 'nested': it has the unknown",
        ),
        (replacing(UP, b"up.weight" + numbers(5, size=4)), "tensor 'up.weight': it has 5 axes"),
        (replacing(UP + numbers(64), UP + numbers(48)), "tensor 'up.weight': its rows have 48 elements"),
        (replacing(UP + numbers(64), UP + numbers(2**63)), "tensor 'up.weight': its size overflows"),
        (replacing(UP + numbers(64), UP + numbers(128)), "tensor 'uq.weight' overlaps tensor 'up.weight'"),
        (replacing(UP_ENTRY + numbers(0), UP_ENTRY + numbers(4)), "tensor 'up.weight' is not aligned"),
        (replacing(b"uq.weight", b"up.weight"), "two tensors named 'up.weight'"),
        (lambda data: data[:-79] + b"\xff" + data[-78:], "'uq.weight' (MXFP4 [2, 64]) has a NaN scale (0xFF) at row 0"),
    ],
)
def test_a_damaged_gguf_file_is_refused(probe, tmp_path, damage, cause):
    path = save_gguf(tmp_path / "m.gguf", {"up.weight": ggml(Ggml.MXFP4, 2, 64), "uq.weight": ggml(Ggml.MXFP4, 2, 64)})
    path.write_bytes(damage(path.read_bytes()))
    probe.refuses(path, path, cause)


def test_an_unknown_ggml_type_is_named_and_not_read(probe, tmp_path):
    path = save_gguf(tmp_path / "m.gguf", {"up.weight": ggml(Ggml.MXFP4, 2, 64), "head": ggml(Ggml.F32, 2, 16)})
    path.write_bytes(path.read_bytes().replace(UP_ENTRY, UP_ENTRY[:-4] + numbers(164, size=4)))
    assert (list(probe.layers(path)), probe.unread(path)) == (["head"], ["up.weight"])


def test_a_folder_has_to_hold_one_whole_gguf_model(probe, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    save_gguf(folder / "m.gguf", GGUF_MODEL, split_max_tensors=5)
    stray = (folder / "m-00002-of-00003.gguf").rename(folder / "other.gguf")
    probe.refuses(folder, "several GGUF models")
    probe.refuses(stray, stray, "one of 3 shards")
    probe.refuses(folder / "m-00001-of-00003.gguf", "m-00002-of-00003.gguf: this shard is missing")
