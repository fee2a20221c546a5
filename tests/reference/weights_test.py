"""Weights as NumPy and safetensors save them, and the quantiser against the recipe in ml_dtypes' casts."""

import json
import struct

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file
from weights_probe import E2M1, E4M3, Probe, unpack

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 548105171\n"
F32 = np.float32


@pytest.fixture
def probe(tmp_path):
    return Probe(tmp_path)


@pytest.fixture
def save(tmp_path):
    def write(tensors, name="model.safetensors"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        if isinstance(tensors, dict):
            save_file(tensors, tmp_path / name)
        else:
            np.save(tmp_path / name, tensors)
        return tmp_path / name

    return write


def gaussian(*shape, dtype=F32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def assert_follows_recipe(layer, matrix):
    """The recipe of docs/weights.md, edges included."""
    matrix = matrix.astype(F32)
    rows, k = matrix.shape
    blocks = np.pad(matrix, ((0, 0), (0, -k % 16))).reshape(rows, -1, 16)
    largest = np.abs(blocks).max(axis=-1, keepdims=True)
    factor = max(largest.max() / F32(2688), F32(2.0**-126)) if largest.any() else F32(1)
    scales = np.clip(largest / (F32(6) * factor), 2.0**-9, 448).astype(E4M3)
    codes = np.clip(blocks / (scales.astype(F32) * factor), -6, 6).astype(E2M1).view(np.uint8)
    assert_array_equal(layer.original, matrix)
    assert layer.factor.item() == factor
    assert_array_equal(layer.scales, np.where(largest == 0, 0, scales.view(np.uint8))[..., 0])
    assert_array_equal(unpack(layer.values), np.where(largest == 0, 0, codes).reshape(rows, -1)[:, : k + k % 2])


def test_casts_match_ml_dtypes_at_and_around_every_tie(probe):
    coarse = np.arange(1 << 16, dtype=np.uint32) << 16  # Every value and midpoint of both formats is a bfloat16.
    numbers = np.concatenate([coarse - 1, coarse, coarse + 1]).view(F32)
    numbers = numbers[~np.isnan(numbers)]
    ours = probe.casts(numbers)
    assert_array_equal(ours["e2m1"], numbers.astype(E2M1).view(np.uint8))
    fits = np.abs(numbers) <= 464
    assert_array_equal(ours["e4m3"][fits], numbers[fits].astype(E4M3).view(np.uint8))
    assert np.isnan(numbers[~fits].astype(E4M3)).all()
    assert_array_equal(ours["e4m3"][~fits], np.where(numbers[~fits] > 0, 0x7E, 0xFE))


def test_casts_of_nan_differ_from_ml_dtypes(probe):
    nans = np.array([np.nan, -np.nan], F32)
    ours = probe.casts(nans)
    assert (ours["e2m1"].tolist(), ours["e4m3"].tolist()) == ([7, 7], [0x7F, 0x7F])
    assert nans.astype(E2M1).astype(F32).tolist() == [0, 0]
    assert nans.astype(E4M3).view(np.uint8).tolist() == [0x7F, 0xFF]


@pytest.mark.parametrize("size", [0, 1e-41, 1e-20, 1, 1e37])
@pytest.mark.parametrize("k", [1, 16, 203])
def test_quantiser_follows_the_recipe_with_zero_and_tiny_blocks(probe, size, k):
    matrix = gaussian(70, k) * np.logspace(0, -9, 70, dtype=F32)[:, None] * F32(size)
    matrix[5, :32] = -0.0
    assert_follows_recipe(probe.quantise(matrix), matrix)


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e300])
def test_a_weight_that_is_not_finite_is_named(probe, save, bad):
    matrix = gaussian(40, 20, dtype=np.float64)
    matrix[35, 18] = bad
    path = save({"up": matrix})
    probe.refuses(path, path, "'up'", "row 35, column 18", "finite")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_npy_in_every_order_type_and_version(probe, tmp_path, order, dtype, version):
    matrix = np.array(gaussian(37, 51, dtype=dtype), order=order)
    with open(tmp_path / "w.npy", "wb") as file:
        np.lib.format.write_array(file, matrix, version=(version, 0))
    assert_follows_recipe(probe.layers(tmp_path / "w.npy")["w"], matrix)
    assert_follows_recipe(probe.layers(tmp_path / "w.npy", transpose=True)["w"], matrix.T)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_finite_16_bit_number_is_read(probe, save, dtype):
    numbers = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    matrix = numbers[np.isfinite(numbers.astype(F32))].reshape(-1, 128)
    assert_follows_recipe(probe.layers(save({"w": matrix}))["w"], matrix)


@pytest.mark.parametrize("order", "CF")
def test_a_stack_gives_a_layer_for_each_matrix(probe, save, order):
    stack = np.array(gaussian(3, 5, 20), order=order)
    path = save(stack, "w.npy")
    layers = probe.layers(path)
    assert list(layers) == ["w[0]", "w[1]", "w[2]"]
    for layer, matrix in zip(layers.values(), stack, strict=True):
        assert_follows_recipe(layer, matrix)
    assert_follows_recipe(probe.layers(path, tensor="w[2]", transpose=True)["w[2]"], stack[2].T)
    probe.refuses(path, "no matrix 3", tensor="w[3]")


def test_patterns_choose_among_the_matrices(probe, save):
    tensors = {f"h.{i}.weight": gaussian(2, 16) for i in (10, 2, 1)}
    tensors |= {"h.1.bias": gaussian(16), "h.1.mask": gaussian(1, 1, 4, 4), "ids": np.ones((1, 8), np.int64)}
    tensors |= {"conv": gaussian(2, 4, 3), "experts.up": gaussian(2, 4, 16), "none": gaussian(0, 16)}
    tensors |= {"fp8.weight": gaussian(4, 16, dtype=E4M3), "fp8.weight_scale": gaussian(4, 1)}
    tensors |= {
        "h.2.weight_scale": gaussian(2, 1),
        "mlx.weight": np.ones((4, 2), np.uint32),
        "mlx.scales": gaussian(4, 1),
    }
    path = save(tensors)
    assert list(probe.layers(path)) == ["experts.up[0]", "experts.up[1]", "h.1.weight", "h.2.weight", "h.10.weight"]
    assert list(probe.layers(path, tensor="h.[12].*")) == ["h.1.weight", "h.2.weight"]
    assert list(probe.layers(path, tensor="conv")) == ["conv[0]", "conv[1]"]
    assert list(probe.layers(path, tensor="*.up[1]")) == ["experts.up[1]"]
    probe.refuses(path, path, "no tensor matches --tensor 'h.1'", "'h.1.weight'", tensor="h.1")
    probe.refuses(path, "'h.1.mask' (F32 [1, 1, 4, 4]) is neither a matrix", tensor="*mask")
    probe.refuses(path, "'fp8.weight' (F8_E4M3 [4, 16]) holds neither", tensor="fp8.*")
    probe.refuses(save({"conv": tensors["conv"], "bias": gaussian(2)}), "--tensor: 'conv'")
    probe.refuses(save({}), "no tensor")


def codes(*shape, dtype=np.uint8):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("values", "others"),
    [
        ({"weight": codes(8, 8, dtype=np.uint32)}, {"scales": codes(8, 4), "global_scale": gaussian(1)}),
        ({"weight": codes(8, 8, dtype=np.uint32)}, {"scales": gaussian(8, 1), "biases": gaussian(8, 1)}),
        ({"up_blocks": codes(2, 8, 2, 24)}, {"up_scales": codes(2, 8, 2), "up_bias": gaussian(2, 8)}),
        ({"weight_packed": codes(8, 48)}, {"weight_scale": codes(8, 2)}),
        ({"weight": codes(128, 256, dtype=E4M3)}, {"scale": codes(1, 2)}),
        ({"_weight_qdata": codes(8, 32)}, {"_weight_scale": gaussian(8, 4)}),
        ({"weight": codes(8, 16, dtype=np.int8)}, {"scale": codes(8, 1)}),
        ({"qweight": codes(8, 8, dtype=np.int32)}, {"qzeros": codes(1, 8, dtype=np.int32), "scales": gaussian(1, 8)}),
        ({"W_q": codes(8, 8)}, {"scale": gaussian(16, 1), "zero": gaussian(16, 1)}),
        ({"weight": codes(8, 32, dtype=E4M3)}, {"weight_scale_inv": gaussian(1, 1)}),
        ({"weight": codes(256)}, {"weight_scale": codes(32, dtype=E4M3)}),
        ({"up": codes(8, 32)}, {}),
    ],
)
def test_quantised_weights_that_are_not_read_are_named_and_their_other_parts_are_no_weights(
    probe, save, values, others
):
    layer = {f"mlp.{name}": tensor for name, tensor in (values | others).items()}
    (name,) = (f"mlp.{name}" for name in values)
    path = save(layer | {"head.weight": gaussian(4, 16)})
    assert (list(probe.layers(path)), probe.unread(path)) == (["head.weight"], [name])
    assert probe.unread(path, tensor="head.*") == []
    probe.refuses(save(layer), f"not read: '{name}'")


def test_a_bias_is_no_weight_and_masks_and_indices_are_not_missed(probe, save):
    tensors = {"experts.down_bias": gaussian(4, 16), "gate.biases": gaussian(4, 16), "unbiased": gaussian(4, 16)}
    tensors |= {"attn.bias": codes(1, 1, 4, 4), "attn.mask": codes(4, 4), "positions": codes(1, 8, dtype=np.int32)}
    path = save(tensors)
    assert (list(probe.layers(path)), probe.unread(path)) == (["unbiased"], [])
    probe.refuses(path, "is a bias", tensor="gate.biases")
    assert list(probe.layers(save(gaussian(4, 16), "no_bias.npy"))) == ["no_bias"]


def test_sizes_past_a_limit_name_their_flag(probe, save):
    path = save(np.zeros((1, 2**20 + 1), np.float16), "w.npy")
    probe.refuses(path, "K = 1048577", "add --transpose")
    assert probe.layers(path, transpose=True)["w"].values.shape == (2**20 + 1, 1)
    probe.refuses(path, "past the limits for --vector", job="vectors")
    probe.refuses(save(gaussian(4097, 1, 1), "w.npy"), "more than 4096", "--tensor 'w[0]'")


@pytest.fixture
def shards(save, tmp_path):
    places = {name: f"model-{i + 1:05}-of-00003.safetensors" for i, name in enumerate("abc")}
    for rows, (name, shard) in enumerate(places.items(), 1):
        save({name: gaussian(rows, 16)}, f"model/{shard}")
    index = tmp_path / "model" / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {}, "weight_map": places}))
    return index.parent, index, [index.parent / shard for shard in places.values()]


def test_a_folder_loads_with_or_without_its_index_and_through_links(probe, tmp_path, shards):
    folder, index, files = shards
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate([index, *files]):
        file.rename(tmp_path / "blobs" / f"{number}abc")
        file.symlink_to(f"../blobs/{number}abc")
    (folder / "._model.safetensors").write_text("Mac OS X")
    results = [probe.layers(folder), probe.layers(index)]
    index.unlink()
    for layers in [*results, probe.layers(folder)]:
        assert list(layers) == ["a", "b", "c"]
        assert_follows_recipe(layers["c"], gaussian(3, 16))
    assert list(probe.layers(tmp_path / "blobs" / "2abc")) == ["b"]


@pytest.mark.parametrize("lost", range(3))
def test_a_missing_shard_is_named(probe, shards, lost):
    folder, index, files = shards
    files[lost].unlink()
    probe.refuses(folder, index, files[lost].name, f"'{'abc'[lost]}'", "missing")
    index.unlink()
    probe.refuses(folder, files[lost], "missing")


def test_only_an_index_settles_a_name_in_two_files(probe, save, shards):
    folder, index, files = shards
    stray = save({"a": gaussian(9, 16)}, "model/consolidated.safetensors")
    assert_follows_recipe(probe.layers(folder)["a"], gaussian(1, 16))
    index.unlink()
    probe.refuses(folder, stray, files[0], "'a'")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LFS_POINTER, "Git LFS pointer"),
        ('{"weight_map": {"a": "model-0', "not valid JSON"),
        ("[1]", "no object 'weight_map'"),
        ('{"weight_map": {"a": 3}}', "shard of tensor 'a'"),
        ('{"weight_map": {"a": "../model.safetensors"}}', "within the index's folder"),
        ('{"weight_map": {"z": "model-00001-of-00003.safetensors"}}', "tensor 'z' is missing"),
    ],
)
def test_a_bad_index_is_refused(probe, shards, text, cause):
    folder, index, _ = shards
    index.write_text(text)
    probe.refuses(folder, index, cause)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("w.safetensors", lambda _: LFS_POINTER.encode(), "Git LFS pointer"),
        ("w.safetensors", lambda data: data[:-1], "cut off: tensor 'w'"),
        ("w.safetensors", lambda data: struct.pack("<Q", 10**8 + 1) + data[8:], "past the limit"),
        ("w.safetensors", lambda _: b"PK\3\4" + bytes(30), "zip archive"),
        ("w.safetensors", lambda _: b"GGUF" + bytes(30), "GGUF file has version 0"),
        ("w.npy", lambda _: LFS_POINTER.encode(), "Git LFS pointer"),
        ("w.npy", lambda _: b"", "cut off"),
        ("w.npy", lambda data: data[:40], "cut off"),
        ("w.npy", lambda data: data[:-1], "needs 128 bytes but has 127"),
        ("w.npy", lambda data: data + data, "no part of the array"),
        ("w.npy", lambda _: b"1,2,3\n4,5,6\n", "not a .npy file"),
        ("w.npy", lambda data: data[:6] + b"\4" + data[7:], "version 4.0"),
        ("w.npy", lambda data: data[:6] + b"\2\0\xff\xff\xff\xff" + data[10:], "past the limit"),
        ("w.npy", lambda data: data.replace(b"(2, 16)", b"(-2,16)"), "expected a whole number"),
        ("w.npy", lambda data: data.replace(b"(2, 16)", b"(2L,16)"), "the header is not valid"),
        ("w.npy", lambda data: data.replace(b"16), }" + b" " * 17, b"9" * 19 + b"), }"), "whole number"),
        ("w.npy", lambda data: data.replace(b"16), }" + b" " * 17, b"4" * 19 + b"), }"), "overflows"),
        ("w.npy", lambda data: data.replace(b"'descr': '<f4',", b" " * 15), "lacks the key 'descr'"),
    ],
)
def test_a_damaged_file_is_refused(probe, save, name, damage, cause):
    path = save(gaussian(2, 16) if name.endswith(".npy") else {"w": gaussian(2, 16)}, name)
    path.write_bytes(damage(path.read_bytes()))
    probe.refuses(path, path, cause)
    probe.refuses(path, path, cause, job="vectors")


@pytest.mark.parametrize(
    ("dtype", "cause"), [("<i4", "'<i4'"), (object, "'|O'"), ("f4,f4", "records"), (ml_dtypes.bfloat16, "bfloat16")]
)
def test_npy_of_another_type_is_refused(probe, save, dtype, cause):
    probe.refuses(save(np.zeros((2, 16), dtype), "w.npy"), cause)


def test_a_path_without_weights_is_refused(probe, tmp_path):
    probe.refuses(tmp_path / "absent", "absent: No such file")
    (tmp_path / "snapshots").mkdir()
    probe.refuses(tmp_path, "no .safetensors file", "snapshots/")


def test_a_file_of_10_gb_costs_one_tensor_at_a_time(probe, tmp_path):
    size = 2048 * 8192 * 2
    header = {
        f"w{i}": {"dtype": "BF16", "shape": [2048, 8192], "data_offsets": [i * size, (i + 1) * size]}
        for i in range(300)
    }
    text = json.dumps(header).encode()
    with open(tmp_path / "big.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + 300 * size)
    # The stored bytes and their NVFP4 are 1.3 times the size; a copy in fp32 would add twice the size.
    assert size < probe.peak_bytes(tmp_path / "big.safetensors", tensor="w29[7-9]") < 1.9 * size


def test_vectors_come_in_rows(probe, save):
    assert_array_equal(probe.vectors(save(gaussian(20), "x.npy")), gaussian(20)[None])
    assert_array_equal(probe.vectors(save(gaussian(20, 1), "x.npy")), gaussian(20, 1).T)
    activations = gaussian(2, 3, 4, 20, dtype=np.float16)
    for path in save({"x": activations}), save(np.asfortranarray(activations), "x.npy"):
        assert_array_equal(probe.vectors(path), activations.reshape(24, 20))


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ({"x": gaussian(4), "y": gaussian(4)}, "this has 2: 'x', 'y'"),
        ({"x": np.ones(4, np.int32)}, "holds neither"),
        ({"x": gaussian(0, 4)}, "holds no vector"),
        ({"x": np.array([[1, 2], [np.nan, 4]], F32)}, "nan at element 0 of vector 1"),
    ],
)
def test_bad_vectors_are_refused(probe, save, tensors, cause):
    path = save(tensors)
    probe.refuses(path, path, cause, job="vectors")
