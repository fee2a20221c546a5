#include "properties/shrinking/features.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace fp4check {
namespace {

TEST(Features, OneOddByteIsSeenAnywhereInAUniformTensor) {
  const std::vector<Feature> features = all_features(Contract());
  const auto negative = std::ranges::find(features, "sfa is negative", &Feature::text);
  ASSERT_NE(negative, features.end());
  Call call{Problem({.m = 41, .k = 400, .l = 1}), {}};
  std::ranges::fill(call.problem.a.scales.bytes, kE4m3.one());
  EXPECT_FALSE(negative->holds(call));
  for (std::uint8_t& byte : call.problem.a.scales.bytes) {
    byte |= 0x80;
    ASSERT_TRUE(negative->holds(call)) << &byte - call.problem.a.scales.bytes.data();
    byte = kE4m3.one();
  }
}

}  // namespace
}  // namespace fp4check
