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
  std::ranges::fill(call.problem.sfa.bytes, kScaleOne.bits);
  EXPECT_FALSE(negative->holds(call));
  for (std::uint8_t& byte : call.problem.sfa.bytes) {
    byte |= 0x80;
    ASSERT_TRUE(negative->holds(call)) << &byte - call.problem.sfa.bytes.data();
    byte = kScaleOne.bits;
  }
}

}  // namespace
}  // namespace fp4check
