// `cpu`: plain fp32 loops for the full contract, so that everything can be tried without a GPU.
#include <fp4check/kernel.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <new>
#include <vector>

#include "common/addressing.hpp"
#include "common/arguments.hpp"
#include "common/formats.hpp"

namespace fp4check::kernels {
namespace {

template <std::size_t Codes, typename Decode>
constexpr std::array<float, Codes> tabulate(Decode decode) {
  std::array<float, Codes> table{};
  for (unsigned code = 0; code < Codes; ++code) table[code] = decode(code);
  return table;
}

constexpr auto kValues =
    tabulate<16>([](unsigned code) { return static_cast<float>(value_units(code)) / (1 << kValueFractionBits); });

constexpr auto kScales = tabulate<256>([](unsigned code) {
  if (is_nan_scale(code)) return std::numeric_limits<float>::quiet_NaN();
  return static_cast<float>(scale_units(code)) / (1 << kScaleFractionBits);
});

// The bits of the nearest value, ties to even, in a 16-bit format whose mantissa field has `mantissa_bits`.
std::uint16_t narrow(float value, int mantissa_bits) {
  if (std::isnan(value)) return 0x7FFF;
  const int infinity = 0x7FFF >> mantissa_bits << mantissa_bits;
  const int min_exponent = 2 - (1 << (14 - mantissa_bits));
  const double magnitude = std::min(std::fabs(double{value}), 0x1p128);
  const int exponent = std::max(std::ilogb(magnitude), min_exponent);
  // The hidden bit, and a carry out of the mantissa, both add one to the exponent field.
  const int significand = static_cast<int>(std::nearbyint(std::ldexp(magnitude, mantissa_bits - exponent)));
  const int bits = std::min(((exponent - min_exponent) << mantissa_bits) + significand, infinity);
  return static_cast<std::uint16_t>(std::signbit(value) ? bits | 0x8000 : bits);
}

void store(const fp4check_tensor& c, std::int64_t row, std::int64_t batch, float value) {
  void* address = output_address(c, row, batch);
  if (c.type == FP4CHECK_F32) {
    std::memcpy(address, &value, sizeof value);
  } else {
    const std::uint16_t bits = narrow(value, c.type == FP4CHECK_F16 ? 10 : 7);
    std::memcpy(address, &bits, sizeof bits);
  }
}

// b times its scales, which is exact. An odd K gets a last zero, which cancels the spare nibble of each row of a.
std::vector<float> decode_vector(const fp4check_gemv_args& args, std::int64_t batch) {
  const std::uint8_t* values = row_start(args.b, 0, batch, 0);
  const std::uint8_t* scales = row_start(args.sfb, 0, batch, 0);
  std::vector<float> vector(args.k + args.k % 2);
  for (std::int64_t j = 0; j < args.k; ++j) {
    const unsigned code = values[j / 2 * args.b.col_stride] >> (j % 2 * 4) & 15U;
    vector[j] = kValues[code] * kScales[scales[column_offset(args.sfb, j / kBlockSize)]];
  }
  return vector;
}

float dot_row(const fp4check_gemv_args& args, std::int64_t row, std::int64_t batch, const std::vector<float>& vector) {
  const int bytes = static_cast<int>(vector.size() / 2);
  const int blocks = ceil_div(bytes, kBlockBytes);
  const std::uint8_t* values = row_start(args.a, row, batch, bytes);
  const std::uint8_t* scales = row_start(args.sfa, row, batch, blocks);
  float sum = 0;
  for (std::int64_t block = 0; block < blocks; ++block) {
    float block_sum = 0;
    const std::int64_t end = std::min<std::int64_t>((block + 1) * kBlockBytes, bytes);
    for (std::int64_t byte = block * kBlockBytes; byte < end; ++byte) {
      const unsigned pair = values[byte * args.a.col_stride];
      block_sum += kValues[pair & 15U] * vector[2 * byte] + kValues[pair >> 4] * vector[2 * byte + 1];
    }
    sum += block_sum * kScales[scales[column_offset(args.sfa, block)]];
  }
  return sum;
}

void gemv(const fp4check_gemv_args& args) {
  for (std::int64_t batch = 0; batch < args.l; ++batch) {
    const std::vector<float> vector = decode_vector(args, batch);
    for (std::int64_t row = 0; row < args.m; ++row) {
      store(args.c, row, batch, args.alpha * dot_row(args, row, batch, vector));
    }
  }
}

}  // namespace
}  // namespace fp4check::kernels

const char* fp4check_contract() {
  return R"(
device = "cpu"
nan_scales = true
signed_scales = true
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!fp4check::kernels::are_valid(args)) return FP4CHECK_REFUSED;
  try {
    fp4check::kernels::gemv(*args);
  } catch (const std::bad_alloc&) {
    return FP4CHECK_ERROR;
  }
  return FP4CHECK_OK;
}
