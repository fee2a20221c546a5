#include "reference/exact_sum.hpp"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <cmath>

namespace fp4check {
namespace {

// Terms lie between 2^-285 and 2^272. A double's 53 bits, 2^20 terms and alpha's 53 bits come on top.
using Wide = boost::multiprecision::int1024_t;

// Keeps 61 bits, of which the last says whether any was lost. That rounds to any narrower type as the whole would.
Part narrowed(const Wide& number, int exponent) {
  if (number == 0) return {};
  const Wide size = abs(number);
  const int excess = std::max(0, static_cast<int>(msb(size)) - 60);
  const bool has_lost_bits = static_cast<int>(lsb(size)) < excess;
  const std::int64_t kept = static_cast<std::int64_t>(size >> excess) | static_cast<std::int64_t>(has_lost_bits);
  return {number < 0 ? -kept : kept, exponent + excess};
}

RoundedSum rounded(Part sum, float alpha, OutputType type) {
  return {std::ldexp(static_cast<double>(sum.significand), sum.exponent), round_sum_to_output(sum, alpha, type)};
}

}  // namespace

RoundedSum add_exactly(std::span<const Part> parts, float alpha, OutputType type) {
  if (parts.size() <= 1) return rounded(parts.empty() ? Part{} : parts.front(), alpha, type);
  const int least = std::ranges::min(parts, {}, &Part::exponent).exponent;
  Wide total = 0;
  for (const auto& [significand, exponent] : parts) {
    if (significand > 0) total += Wide(significand) << (exponent - least);
    if (significand < 0) total -= -Wide(significand) << (exponent - least);
  }
  RoundedSum result = rounded(narrowed(total, least), alpha, type);
  // A zero's sign, an infinity and a NaN are already right.
  if (total != 0 && alpha != 0 && std::isfinite(alpha)) {
    const Part factor = part_of(alpha);
    result.answer = round_sum_to_output(narrowed(total * factor.significand, least + factor.exponent), 1, type);
  }
  return result;
}

}  // namespace fp4check
