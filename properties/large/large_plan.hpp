// Which large shapes a check tries, and with which settings.
#pragma once

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"
#include "harness/process/device.hpp"

namespace fp4check {

struct LargeRecipe {
  Shape shape;
  Call settings;          // Its problem gives only the formats, the output type and alpha.
  std::int64_t work = 0;  // See Spread::work.
  bool is_paced = false;  // It may be skipped once the emulator has done much.
  // Ever shorter and wider ones past the same boundary, for when a known fault rules out the shape.
  std::vector<Shape> substitutes;
};

// `compared` are shapes that the kernel's code looks out for.
[[nodiscard]] std::vector<LargeRecipe> plan_large_sizes(const Contract& contract, const LargeEffort& effort,
                                                        const std::vector<Shape>& compared, std::uint64_t seed);

// A call on each shape in each pair of formats.
[[nodiscard]] std::vector<LargeRecipe> plan_named_large_sizes(const Contract& contract,
                                                              const std::vector<Shape>& shapes, std::uint64_t seed);

}  // namespace fp4check
