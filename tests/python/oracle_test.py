"""The C reference against a second oracle, for every pair of formats: ml_dtypes decodes; fractions add and round."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import fp4check

E2M1, E4M3, E8M0 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
# The types of the values and of the scales, and the block.
FORMATS = {"nvfp4": (E2M1, E4M3, 16), "mxfp4": (E2M1, E8M0, 32), "mxfp8": (E4M3, E8M0, 32)}
PAIRS = [(a, b) for a in FORMATS for b in [*FORMATS, *FLOATS]]
FORMATS |= {name: (dtype, None, 1) for name, dtype in FLOATS.items()}
M, N, K = 5, 3, 69  # K ends inside a block and a byte.


def finite_codes(dtype, shape, random):
    size = np.dtype(dtype).itemsize
    codes = random.integers(0, 16 if dtype is E2M1 else 256**size, shape).astype(f"u{size}")
    with np.errstate(invalid="ignore"):
        codes[~np.isfinite(codes.view(dtype).astype(float))] = 1  # The least subnormal.
    return codes.view(dtype)


class Operand:
    """Values of shape [L, rows, K], one element to an item, and their scales."""

    def __init__(self, name, values, scales):
        self.value_type, self.scale_type, self.block = FORMATS[name]
        self.values = np.asarray(values).astype(self.value_type)
        self.scales = np.asarray(scales).astype(self.scale_type) if self.scale_type else None

    @classmethod
    def any_codes(cls, name, rows, random):
        value_type, scale_type, block = FORMATS[name]
        scales = scale_type and finite_codes(scale_type, (2, rows, -(-K // block)), random)
        return cls(name, finite_codes(value_type, (2, rows, K), random), scales)

    @classmethod
    def ordinary(cls, name, rows, random, exponent=0):
        """Numbers around 2^exponent, as far as the format goes."""
        value_type, scale_type, block = FORMATS[name]
        limits = ml_dtypes.finfo(scale_type or value_type)
        least = float(limits.smallest_normal if scale_type is E8M0 else limits.smallest_subnormal)
        sizes = np.clip(
            2.0 ** random.integers(exponent - 2, exponent + 3, (2, rows, -(-K // block))), least, float(limits.max) / 8
        )
        values = random.normal(size=(2, rows, K)).clip(-4, 4)
        return cls(name, values, sizes) if scale_type else cls(name, values * sizes, None)

    def stored(self):
        if self.value_type is not E2M1:
            return self.values
        codes = np.pad(self.values.view(np.uint8), [(0, 0), (0, 0), (0, self.values.shape[2] % 2)], constant_values=7)
        return codes[..., ::2] | codes[..., 1::2] << 4

    def fractions(self):
        numbers = self.values.astype(float)
        if self.scale_type:  # Exact: at most eight bits, far inside the range of fp64.
            numbers = numbers * self.scales.astype(float).repeat(self.block, 2)[..., : numbers.shape[2]]
        return np.vectorize(Fraction, otypes=[object])(numbers)


def rounded(number, dtype):
    """To nearest, with ties to even as round() has them."""
    limits = ml_dtypes.finfo(dtype)
    size = abs(number)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    result = round(size / step) * step
    return (math.inf if result > float(limits.max) else float(result)) * (-1 if number < 0 else 1)


def assert_agree(a, b, alphas):
    """Returns every output that was compared."""
    sums = b.fractions() @ a.fractions().transpose(0, 2, 1)
    compared = []
    for alpha in map(np.float32, alphas):
        for output, dtype in FLOATS.items():
            expected = np.array([rounded(one * Fraction(float(alpha)), dtype) for one in sums.flat]).reshape(sums.shape)
            k = a.values.shape[2]
            got = fp4check.reference_linear(b.stored(), a.stored(), a.scales, b.scales, alpha=alpha, output=output, k=k)
            np.testing.assert_array_equal(got.astype(float), expected, err_msg=f"{output}, alpha {alpha}")
            compared.append(expected.ravel())
    return np.concatenate(compared)


def test_the_oracle_rounds_as_ml_dtypes_does():
    numbers = finite_codes(np.float32, 3000, np.random.default_rng(0))
    for dtype in FLOATS.values():
        with np.errstate(over="ignore"):
            expected = numbers.astype(dtype).astype(float).tolist()
        assert [rounded(Fraction(float(number)), dtype) for number in numbers] == expected


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_numbers_of_any_size_are_added_exactly_and_rounded_once(pair):
    random = np.random.default_rng(PAIRS.index(pair))
    alphas = [1, -0.7, 1.3 * 2.0**-126, 2.0**-149, 2.0**-22, 1.9 * 2.0**127, 0]
    outputs = [assert_agree(Operand.any_codes(pair[0], M, random), Operand.any_codes(pair[1], N, random), alphas)]
    for exponents in [(0, 0), (-127, 120), (120, -140), (-127, -140), (120, 120)]:
        a, b = (Operand.ordinary(name, rows, random, e) for name, rows, e in zip(pair, (M, N), exponents, strict=True))
        outputs.append(assert_agree(a, b, alphas))
    sizes = np.abs(np.concatenate(outputs))
    assert np.isinf(sizes).any()
    assert ((sizes > 0) & (sizes < 2.0**-126)).any()
    assert ((sizes > 2.0**-14) & (sizes < 2.0**15)).sum() > 100


def powers(pair, exponents, signs):
    """One row and one token, whose terms are these signed powers of two, each in a block of its own."""
    operands = []
    halves = [np.array(exponents) // 2, np.array(exponents) - np.array(exponents) // 2]
    for name, own, own_signs in zip(pair, halves, (signs, 1), strict=True):
        block, has_scales = FORMATS[name][2], FORMATS[name][1] is not None
        values = np.zeros((1, 1, 32 * len(own)))
        values[..., 5::32] = np.multiply(own_signs, 1 if has_scales else 2.0**own)
        operands.append(Operand(name, values, (2.0**own).repeat(32 // block).reshape(1, 1, -1)))
    return operands


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
@pytest.mark.parametrize(("output", "bits"), [("f16", 11), ("bf16", 8), ("f32", 24)])
def test_a_tie_goes_to_even_unless_the_least_term_breaks_it(pair, output, bits):
    """Two terms as large as the formats allow cancel first."""
    reach = 120 * sum(FORMATS[name][1] is E8M0 or name in ("bf16", "f32") for name in pair)
    huge, tiny = (240, -240) if reach == 240 else (16, -18)
    ulp = 2.0 ** (15 - bits)
    for odd, nudge, ulps in [(0, 0, 0), (0, 1, 1), (0, -1, 0), (1, 0, 2), (1, -1, 1), (1, 1, 2)]:
        a, b = powers(pair, [huge, 14, 15 - bits, 14 - bits, tiny, huge], [1, 1, odd, 1, nudge, -1])
        assert_agree(a, b, [1, -(2.0**-30), 3])
        assert (
            fp4check.reference_linear(b.stored(), a.stored(), a.scales, b.scales, output=output) == 2**14 + ulps * ulp
        )


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_a_nan_spoils_its_row_or_token_alone(pair):
    random = np.random.default_rng(1)
    a, b = Operand.ordinary(pair[0], M, random), Operand.ordinary(pair[1], N, random)
    a.scales[0, 2, 1] = np.nan
    (b.values if b.scales is None else b.scales)[1, 1, 0] = np.nan
    expected = np.zeros((2, N, M), bool)
    expected[0, :, 2] = expected[1, 1, :] = True
    got = fp4check.reference_linear(b.stored(), a.stored(), a.scales, b.scales, output="f32", k=K)
    np.testing.assert_array_equal(np.isnan(got), expected)


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_the_contests_axes_give_the_same_outputs_from_plain_bytes(pair):
    random = np.random.default_rng(2)
    a, b = Operand.ordinary(pair[0], M, random), Operand.ordinary(pair[1], N, random)
    expected = fp4check.reference_linear(b.stored(), a.stored(), a.scales, b.scales, output="f32", k=K)
    arrays = [a.stored(), b.stored(), a.scales, b.scales][: 3 if b.scales is None else 4]
    arrays = [np.moveaxis(one.view(np.uint8) if one.itemsize == 1 else one, 0, -1) for one in arrays]
    for n in (1, N):
        got = fp4check.reference_gemv(*arrays, output="f32", k=K, n=n, operands=pair)
        np.testing.assert_array_equal(got, expected[:, :n].T, strict=True)
