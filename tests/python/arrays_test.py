"""The reference, the quantiser and the swizzles, against models made of ml_dtypes and reshapes."""

import ml_dtypes
import numpy as np
import pytest
import torch

import fp4check


def decoded(packed, scales, k):
    """Of shape [rows, K, L]."""
    codes = np.stack([packed & 15, packed >> 4], 2).reshape(len(packed), -1, packed.shape[2])
    values = codes.view(ml_dtypes.float4_e2m1fn).astype(float)[:, :k]
    return values * scales.view(ml_dtypes.float8_e4m3fn).astype(float).repeat(16, 1)[:, :k]


def problem(m=5, k=64, batches=3):
    """The scales are close enough for fp32 to hold every sum."""
    random = np.random.default_rng(k)
    values = [random.integers(0, 256, (rows, (k + 1) // 2, batches), np.uint8) for rows in (m, 2)]
    scales = [random.integers(0x30, 0x40, (rows, (k + 15) // 16, batches), np.uint8) for rows in (m, 2)]
    return [*values, *scales]


def product(a, b, sfa, sfb, k=64):
    return (decoded(a, sfa, k) * decoded(b, sfb, k)[:1]).sum(1, keepdims=True)


@pytest.mark.parametrize("k", [1, 37, 64])
@pytest.mark.parametrize(("output", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16), ("f32", np.float32)])
def test_the_reference_is_the_sum_rounded_once(k, output, dtype):
    inputs = problem(k=k)
    c = fp4check.reference_gemv(*inputs, alpha=-0.5, output=output, k=k)
    assert c.dtype == (np.float16 if output == "f16" else np.float32)
    np.testing.assert_array_equal(c, (-0.5 * product(*inputs, k)).astype(dtype).astype(float))


def test_strides_and_missing_axes_change_nothing():
    inputs = problem()
    expected = product(*inputs).astype(np.float16)
    a, b, sfa, sfb = inputs
    for arrange in (np.asfortranarray, lambda x: x.repeat(2, 1)[:, ::2], lambda x: np.flip(np.flip(x).copy())):
        np.testing.assert_array_equal(fp4check.reference_gemv(*map(arrange, inputs)), expected)
    np.testing.assert_array_equal(fp4check.reference_gemv(*(x[..., 1] for x in inputs)), expected[..., 1], strict=True)
    one_axis = fp4check.reference_gemv(a[..., 1], b[0, :, 1], sfa[..., 1], sfb[0, :, 1])
    np.testing.assert_array_equal(one_axis, expected[:, 0, 1], strict=True)
    shared = [np.broadcast_to(x[..., :1], x.shape) for x in inputs]
    np.testing.assert_array_equal(fp4check.reference_gemv(*shared), expected[..., [0, 0, 0]])


@pytest.mark.parametrize(("output", "dtype"), [("f16", torch.half), ("bf16", torch.bfloat16), ("f32", torch.float)])
@pytest.mark.parametrize("types", [(torch.uint8, torch.uint8), (torch.float4_e2m1fn_x2, torch.float8_e4m3fn)])
def test_tensors_give_tensors(output, dtype, types):
    inputs = problem()
    tensors = [torch.from_numpy(x.repeat(2, 2))[..., ::2].view(types[i // 2]) for i, x in enumerate(inputs)]
    c = fp4check.reference_gemv(*tensors, output=output)
    torch.testing.assert_close(c, torch.from_numpy(product(*inputs)).to(dtype), rtol=0, atol=0)


def test_a_nan_scale_spoils_its_row_alone():
    a, b, sfa, sfb = problem()
    sfa[2, 1, 0] = 0x7F
    c = fp4check.reference_gemv(a, b, sfa.view(ml_dtypes.float8_e4m3fn), sfb, output="bf16")
    assert np.argwhere(np.isnan(c)).tolist() == [[2, 0, 0]]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"a": [[1]]}, TypeError, "a must be a NumPy array or a PyTorch tensor, not list"),
        ({"b": np.zeros((2, 32, 3))}, TypeError, "b must hold float4_e2m1fn_x2 or uint8, not float64"),
        ({"sfa": torch.zeros(5, 4, 3).to(torch.float8_e5m2)}, TypeError, "float8_e4m3fn or uint8, not float8_e5m2"),
        ({"a": np.zeros(32, np.uint8)}, ValueError, "a must have the shape [M, K/2] or [M, K/2, L], not [32]"),
        ({"a": np.zeros((0, 32, 3), np.uint8)}, ValueError, "a is empty"),
        ({"b": np.zeros((2, 32, 1), np.uint8)}, ValueError, "b must have the shape [2, 32, 3]"),
        ({"sfa": np.zeros((4, 4, 3), np.uint8)}, ValueError, "sfa must have the shape [5, 4, 3]"),
        ({"sfb": np.zeros(4, np.uint8)}, ValueError, "sfb must have the shape [2, 4, 3]"),
        ({"n": 3}, ValueError, "n cannot be 3; give 1 to 2"),
        ({"sfb": None}, TypeError, "without sfb, b must hold float16, bfloat16 or float32, not uint8"),
        ({"operands": ("bf16", "bf16")}, ValueError, "the format of a cannot be 'bf16'"),
        ({"operands": ("nvfp4", "bf16")}, ValueError, "so sfb must be None"),
        ({"operands": ("mxfp4", "nvfp4")}, ValueError, "sfa must have the shape [5, 2, 3]"),
        ({"operands": "nvfp4"}, ValueError, "operands must be a pair"),
        ({"k": 65}, ValueError, "hold 63 or 64 elements"),
        ({"alpha": 1e39}, ValueError, "alpha must be finite in fp32"),
        ({"output": "fp8"}, ValueError, "'f16', 'bf16', 'f32'"),
    ],
)
def test_wrong_arguments_are_named(change, error, message):
    with pytest.raises(error) as raised:
        fp4check.reference_gemv(**dict(zip(("a", "b", "sfa", "sfb"), problem(), strict=True)) | change)
    assert message in str(raised.value)


def test_k_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="K must be at most 1048576"):
        fp4check.reference_gemv(*problem(1, 2**20 + 2, 1))


def representable(k=37):
    """Every block holds a 6 and one scale is 448, so the quantiser has to give these very codes."""
    values, _, scales, _ = problem(k=k)
    values[:, ::8] = values[:, ::8] & 0xF0 | 7
    values[:, -1] &= 15  # The spare nibble.
    scales[0, 0, 0] = 0x7E
    return values, scales, decoded(values, scales, k) / 4


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_the_quantiser_gives_back_the_codes_of_what_it_can_represent(dtype):
    values, scales, x = representable()
    array = np.asfortranarray(x.astype(dtype))
    np.testing.assert_equal(fp4check.quantise(array), (values, scales, 0.25))
    tensors = fp4check.quantise(torch.from_numpy(x).to(getattr(torch, dtype)).requires_grad_())
    assert [tensor.dtype for tensor in tensors[:2]] == [torch.float4_e2m1fn_x2, torch.float8_e4m3fn]
    np.testing.assert_equal([tensor.view(torch.uint8).numpy() for tensor in tensors[:2]], [values, scales])
    for part in (np.s_[:, :, 0], np.s_[0, :, 0]):
        np.testing.assert_array_equal(fp4check.quantise(array[part])[0], values[part], strict=True)


@pytest.mark.parametrize(
    ("kind", "recipe", "scale", "first_byte"),
    [
        ("mxfp4", None, 127, 0x27),
        ("mxfp4", "rceil", 128, 0x16),
        ("mxfp8", None, 121, 0x7E),
        ("mxfp8", "rceil", 122, 0x77),
    ],
)
def test_the_mx_quantisers_clip_or_not_by_their_recipe(kind, recipe, scale, first_byte):
    x = np.ones((2, 33, 3), np.float32)
    x[:, 0] = 7.5
    values, scales, global_scale = fp4check.quantise(x, kind, recipe=recipe)
    assert (values.shape, scales.shape, global_scale) == ((2, 17 if kind == "mxfp4" else 33, 3), (2, 2, 3), 1)
    assert (values[1, 0, 2], scales[1, 0, 2], values.dtype, scales.dtype) == (first_byte, scale, np.uint8, np.uint8)
    tensors = fp4check.quantise(torch.from_numpy(x), kind, recipe=recipe)[:2]
    value_type = torch.float4_e2m1fn_x2 if kind == "mxfp4" else torch.float8_e4m3fn
    assert [tensor.dtype for tensor in tensors] == [value_type, torch.float8_e8m0fnu]
    np.testing.assert_equal([tensor.view(torch.uint8).numpy() for tensor in tensors], [values, scales])


def test_the_quantiser_names_what_it_refuses():
    with pytest.raises(ValueError, match="format cannot be 'bf16'"):
        fp4check.quantise(np.ones(16), "bf16")
    with pytest.raises(ValueError, match="recipe is for"):
        fp4check.quantise(np.ones(16), recipe="rceil")
    x = np.ones((2, 20, 3))
    x[1, 17, 2] = 1e300
    with pytest.raises(ValueError, match="inf at row 1, column 17, batch 2"):
        fp4check.quantise(x)
    with pytest.raises(TypeError, match="not int64"):
        fp4check.quantise(np.arange(16))
    with pytest.raises(ValueError, match=r"not \[1, 1, 1, 16\]"):
        fp4check.quantise(np.ones((1, 1, 1, 16)))


@pytest.mark.parametrize(("layout", "groups", "height"), [("128x4", 4, 32), ("8x4", 1, 8)])
def test_a_swizzle_is_a_padded_transpose(layout, groups, height):
    scales = np.random.default_rng(1).integers(1, 0x7F, (130, 6, 2), np.uint8)
    padded = np.pad(scales, [(0, -130 % (groups * height)), (0, 2), (0, 0)])
    expected = padded.reshape(-1, groups, height, 2, 4, 2).transpose(0, 3, 2, 1, 4, 5).reshape(-1, 2)
    tiles = fp4check.swizzle(scales, layout)
    np.testing.assert_array_equal(tiles, expected, strict=True)
    assert tiles[:, 1].flags.c_contiguous
    np.testing.assert_array_equal(fp4check.unswizzle(expected, 130, 6, layout), scales, strict=True)

    tensor = fp4check.swizzle(torch.from_numpy(scales).view(torch.float8_e4m3fn)[..., 1], layout)
    assert tensor.dtype == torch.float8_e4m3fn
    assert tensor.view(torch.uint8).tolist() == expected[:, 1].tolist()
    assert fp4check.unswizzle(tensor.view(torch.uint8), 130, 6, layout).tolist() == scales[..., 1].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((129, 4), r"shape \[1024\] for 129 by 4 scales in the layout 128x4, not \[512\]"),
        ((0, 4), "cannot be 0 by 4 scales"),
        ((2**62, 2**62), r"at most 2\^48"),
        ((2**64 + 1, 4), "cannot be 18446744073709551617 by 4 scales"),
        ((128, 4, "linear"), "'128x4', '8x4'"),
    ],
)
def test_a_wrong_size_or_layout_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fp4check.unswizzle(np.zeros(512, np.uint8), *arguments)
