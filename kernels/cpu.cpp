// `cpu`: plain fp32 loops for every format and layout, so that everything can be tried without a GPU.
#include <fp4check/kernel.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include <new>
#include <numeric>
#include <vector>

#include "common/addressing.hpp"
#include "common/arguments.hpp"
#include "common/elements.hpp"
#include "common/family.hpp"

namespace fp4check::kernels {
namespace {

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

void store(const fp4check_tensor& c, std::int64_t row, std::int64_t token, std::int64_t batch, float value) {
  void* address = output_address(c, row, batch, token);
  if (c.type == FP4CHECK_F32) {
    std::memcpy(address, &value, sizeof value);
  } else {
    const std::uint16_t bits = narrow(value, c.type == FP4CHECK_F16 ? 10 : 7);
    std::memcpy(address, &bits, sizeof bits);
  }
}

// Each value times its scale, which is exact.
void decode_row(const ElementReader& reader, int k, float* elements) {
  for (int first = 0; first < k; first += kBlockSize) {
    const float scale = reader.scale(first);
    reader.for_each_value(first, std::min(k, first + kBlockSize),
                          [=](int j, float value) { elements[j] = value * scale; });
  }
}

// The rows are padded with zeros to whole blocks. A sum for each place in a block lets the compiler use SIMD.
float dot(const float* a, const float* b, std::size_t length) {
  std::array<float, kBlockSize> sums{};
  for (std::size_t first = 0; first < length; first += kBlockSize) {
    for (std::size_t j = 0; j < kBlockSize; ++j) sums[j] += a[first + j] * b[first + j];
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

void gemv(const fp4check_gemv_args& args) {
  const auto k = static_cast<int>(args.k);
  const std::size_t length = ceil_div(args.k, kBlockSize) * kBlockSize;
  std::vector<float> weights(length), tokens(length * args.n);
  for (std::int64_t batch = 0; batch < args.l; ++batch) {
    for (std::int64_t token = 0; token < args.n; ++token)
      decode_row({args.b, args.sfb, token, batch, k}, k, &tokens[token * length]);
    for (std::int64_t row = 0; row < args.m; ++row) {
      decode_row({args.a, args.sfa, row, batch, k}, k, weights.data());
      for (std::int64_t token = 0; token < args.n; ++token)
        store(args.c, row, token, batch, args.alpha * dot(weights.data(), &tokens[token * length], length));
    }
  }
}

}  // namespace
}  // namespace fp4check::kernels

const char* fp4check_contract() { return "device = 'cpu'\n" FP4CHECK_WHOLE_FAMILY; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  const auto valid = fp4check::kernels::read_arguments(args);
  if (!valid) return FP4CHECK_REFUSED;
  try {
    fp4check::kernels::gemv(*valid);
  } catch (const std::bad_alloc&) {
    return FP4CHECK_ERROR;
  }
  return FP4CHECK_OK;
}
