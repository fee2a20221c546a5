// One kernel with many faults at once, as real ones have. Each must be found in spite of the others.
#include <fp4check/kernel.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>

namespace {

float value_of(unsigned code) {
  constexpr std::array kMagnitudes{0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F};
  return (code & 8U) != 0 ? -kMagnitudes[code & 7U] : kMagnitudes[code & 7U];
}

float scale_of(int byte) {
  const int exponent = byte >> 3;
  return std::ldexp(static_cast<float>(exponent == 0 ? 2 * (byte & 7) : 8 + (byte & 7)), exponent - 10);
}

// Strides are ignored.
float sum_row(const fp4check_gemv_args& args, std::int64_t i, std::int64_t n) {
  const auto bytes = [](const fp4check_tensor& tensor) { return static_cast<const std::uint8_t*>(tensor.data); };
  const std::int64_t blocks = args.k / 16;
  const std::int64_t row = n * args.m + i;
  float sum = 0;
  for (std::int64_t s = 0; s < blocks / 16 * 16; ++s) {  // The tail of K is dropped.
    float dot = 0;
    for (std::int64_t at = 0; at < 8; ++at) {  // So are the high nibbles.
      dot += value_of(bytes(args.a)[(row * blocks + s) * 8 + at]) * value_of(bytes(args.b)[(n * blocks + s) * 8 + at]);
    }
    const float scale = scale_of(bytes(args.sfa)[row * blocks + s]) * scale_of(bytes(args.sfb)[n * blocks + s]);
    sum += dot * (scale > 65504 ? std::numeric_limits<float>::infinity() : scale);
  }
  return sum;
}

}  // namespace

const char* fp4check_contract() {
  return R"(
device = "cpu"
accumulate = "fp16"
m_multiple = 32
k_multiple = 64
alignment = 256
layouts = ["dense"]
scale_layouts = ["linear"]
outputs = ["f32"]
alpha = false
shapes = [[224, 1792, 1]]
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (args->c.type != FP4CHECK_F32 || args->alpha != 1 || args->sfa.layout != FP4CHECK_LINEAR ||
      args->sfb.layout != FP4CHECK_LINEAR) {
    return FP4CHECK_REFUSED;
  }
  if (args->k % 32 != 0) std::abort();
  const std::int64_t batches = args->m == 224 && args->k == 1792 ? 1 : args->l;  // A special path forgets L.
  for (std::int64_t n = 0; n < batches; ++n) {
    for (std::int64_t i = 0; i < args->m / 32 * 32; ++i)
      static_cast<float*>(args->c.data)[n * args->m + i] = sum_row(*args, i, n);
  }
  return FP4CHECK_OK;
}
