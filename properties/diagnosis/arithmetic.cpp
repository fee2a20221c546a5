// Overflow and narrow accumulators.
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

constexpr double kFp16Max = format_of(OutputType::kF16).max_finite;

}  // namespace

Explanation explain_non_finite(const Probe& probe) {
  const Problem& problem = probe.problem();
  if (std::isnan(probe.answer())) {
    return Diagnosis{
        "equivalence", {"nan lost"}, "a NaN scale does not reach the output when its block's values are zero"};
  }
  if (std::isfinite(probe.got())) return std::nullopt;
  const auto holds_nan = [](const ByteMatrix& scales) {
    return std::ranges::any_of(scales.bytes, [](std::uint8_t byte) { return is_nan(E4m3{byte}); });
  };
  if (holds_nan(problem.sfa) || holds_nan(problem.sfb)) {
    return Diagnosis{"equivalence", {"nan leak"}, "a NaN scale of another row or batch makes this output NaN"};
  }
  // An overflow goes away when the scales are small.
  Call small = probe.call();
  for (const Role role : kScaleRoles) std::ranges::fill(matrix_of(small.problem, role).bytes, to_e4m3(0x1p-6F).bits);
  const std::optional<double> calm = probe.measure(small);
  if (!calm || !std::isfinite(*calm)) return std::nullopt;

  const auto overflow = [&](std::string_view cause, const std::string& text) {
    return Diagnosis{
        "overflow",
        {std::string(cause)},
        fmt::format("{}, so it gives {} where the answer is {}", text, number(probe.got()), number(probe.answer()))};
  };
  for (const Block& block : probe.blocks_of(problem)) {
    if (std::abs(block.sfa * block.sfb) > kFp16Max) {
      return overflow("scale product", fmt::format("scale product overflows fp16: {} * {} is past 65504",
                                                   number(block.sfa), number(block.sfb)));
    }
    for (const auto& [name, scale] : {std::pair("sfa", block.sfa), std::pair("sfb", block.sfb)}) {
      if (std::abs(block.dot * scale) <= kFp16Max) continue;
      return overflow("block product",
                      fmt::format("a block's dot product times {} overflows fp16: {} * {} is past 65504", name,
                                  number(block.dot), number(scale)));
    }
  }
  const bool large = real_value(probe.terms_of(problem).magnitude) > kFp16Max;
  return large ? overflow("fp16 sum", "a partial sum overflows fp16")
               : overflow("overflow", "something overflows on the way");
}

Explanation explain_precision(const Probe& probe) {
  const Problem& problem = probe.problem();
  const RowTerms terms = probe.terms_of(problem);
  const double error = std::abs(probe.got() / problem.alpha - real_value(terms.sum));
  const double kept_bits = std::log2(real_value(terms.magnitude) / error);
  constexpr double kLeastBits = 6;  // No floating-point format in use keeps fewer.
  if (!(kept_bits >= kLeastBits)) return std::nullopt;
  // Rounding, unlike a wrong term, leaves each term right by itself.
  for (const std::int64_t column : probe.suspect_columns()) {
    if (probe.measure(probe.one_term(column)) != 1) return std::nullopt;
  }
  const auto needed = std::bit_width(static_cast<std::uint64_t>(terms.magnitude >> terms.grain));
  return Diagnosis{
      "equivalence",
      {"precision", "rounding", "fp16 sum"},
      fmt::format("the result is rounded on the way: its terms span {} bits, and the error is 2^-{:.0f} of their size, "
                  "more than accumulate = \"{}\" allows",
                  needed, kept_bits, name_of(probe.scene().lab.contract().accumulate))};
}

}  // namespace fp4check::diagnosis
