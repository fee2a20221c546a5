// A second opinion on the formats: the CUDA Toolkit's conversions, which also run on the host.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <vector>

#include "reference/problem.hpp"

namespace fp4check {
namespace {

// By bits, so that the sign of zero counts.
bool same(double ours, double theirs) {
  return std::isnan(theirs) ? std::isnan(ours)
                            : std::bit_cast<std::uint64_t>(ours) == std::bit_cast<std::uint64_t>(theirs);
}

// Every code and every tie of the narrow formats, with the float on either side; NaNs and infinities too.
std::vector<float> floats_around_every_tie() {
  std::vector<float> values;
  for (std::uint32_t top = 0; top < (1U << 20); ++top) {
    for (const std::uint32_t bits : {(top << 12) - 1, top << 12, (top << 12) + 1}) {
      values.push_back(std::bit_cast<float>(bits));
    }
  }
  return values;
}

TEST(Toolkit, AgreesOnBothNibblesOfEveryByte) {
  for (int code = 0; code < 256; ++code) {
    const auto byte = static_cast<std::uint8_t>(code);
    const __half2 pair = __nv_cvt_fp4x2_to_halfraw2(byte, __NV_E2M1);
    EXPECT_PRED2(same, kE2m1.decode(ConstCodeRow(kE2m1, &byte)[0]), __half2float(pair.x)) << code;
    EXPECT_PRED2(same, kE2m1.decode(ConstCodeRow(kE2m1, &byte)[1]), __half2float(pair.y)) << code;
  }
}

TEST(Toolkit, AgreesOnEveryScale) {
  for (int code = 0; code < 256; ++code) {
    const auto byte = static_cast<std::uint8_t>(code);
    EXPECT_PRED2(same, kE4m3.decode(byte), __half2float(__nv_cvt_fp8_to_halfraw(byte, __NV_E4M3))) << code;
  }
}

TEST(Toolkit, AgreesOnEverySixteenBitOutput) {
  for (OutputBits code = 0; code < 65536; ++code) {
    const auto bits = static_cast<std::uint16_t>(code);
    ASSERT_PRED2(same, decode(code, OutputType::kF16), __half2float(__half_raw{bits})) << code;
    ASSERT_PRED2(same, decode(code, OutputType::kBf16), __bfloat162float(__nv_bfloat16_raw{bits})) << code;
  }
}

TEST(Toolkit, AgreesOnRoundingToValuesAndScales) {
  for (const float x : floats_around_every_tie()) {
    ASSERT_EQ(kE2m1.encode(x), __nv_cvt_float_to_fp4(x, __NV_E2M1, cudaRoundNearest)) << x;
    ASSERT_EQ(nvfp4::encode_value(x), kE2m1.encode(x)) << x;
    ASSERT_EQ(kE4m3.encode(x), __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E4M3)) << x;
  }
}

TEST(Toolkit, AgreesOnRoundingToOutputs) {
  const auto rounded = [](float x, OutputType type) { return decode(round_to_output(x, type), type); };
  for (const float x : floats_around_every_tie()) {
    ASSERT_PRED2(same, rounded(x, OutputType::kF16), __half2float(__float2half_rn(x))) << x;
    ASSERT_PRED2(same, rounded(x, OutputType::kBf16), __bfloat162float(__float2bfloat16_rn(x))) << x;
  }
}

}  // namespace
}  // namespace fp4check
