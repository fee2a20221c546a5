#include "studies/measure.hpp"

#include <cmath>

#include "properties/cases/rng.hpp"
#include "properties/cases/shapes.hpp"
#include "properties/cases/values/draft.hpp"
#include "studies/samples.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

Problem blank(const Shape& shape, const Contract& contract, OutputType output) {
  Problem problem(Dimensions(contract).snap(shape), contract.operands.front());
  problem.output = output;
  return problem;
}

void negate_second_halves(Problem& problem) {
  for (Size i = 0; i < problem.shape.m; ++i) problem.a.values.codes(i, 0).negate(problem.shape.k / 2, problem.shape.k);
}

// Positive terms under scales from 2^-6 to 2, so that sums need more bits than fp32 has, and fit fp16's range.
Problem positive_terms(Size k, const Contract& contract, std::uint64_t seed) {
  Rng rng(seed);
  Problem problem = blank({256, k, 1}, contract, contract.outputs.back());
  for (Operand* operand : {&problem.a, &problem.b}) {
    values::draw_any_codes(operand->values, rng);
    map_codes(operand->values, [&type = operand->format->value](Code code) { return type.magnitude(code); });
  }
  for (Operand* operand : {&problem.a, &problem.b}) {
    const ElementType& type = operand->format->scale;
    const Code largest = std::min(type.power_of_two(0, type.largest_mantissa()), contract.largest_scale(type));
    for (Size at = 0; at < operand->scales.places(); ++at)
      operand->scales.codes(0, 0).set(
          at, rng.between(static_cast<int>(std::min(type.least_normal(), largest)), static_cast<int>(largest)));
  }
  return problem;
}

// From the reference's outputs, over each row's sum of magnitudes.
struct Drift {
  double mean = 0, rms = 0;
};

std::optional<Drift> drift_on(const Subject& subject, const Problem& problem) {
  const Outputs outputs = subject.compute(problem);
  if (outputs.bits.empty()) return std::nullopt;
  const std::vector<RowTerms> rows = fast_row_terms(view_of(problem));
  Drift drift;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double error =
        decode(outputs.bits[i], problem.output) - decode(output_of(rows[i], 1, problem.output), problem.output);
    const double share = rows[i].count == 0 ? 0 : error / rows[i].magnitude;
    drift.mean += share / static_cast<double>(rows.size());
    drift.rms += share * share / static_cast<double>(rows.size());
  }
  drift.rms = std::sqrt(drift.rms);
  return drift;
}

// A quarter of any product fits fp16.
Overflow try_scales(const Subject& subject, Size k, double sfa, double sfb) {
  const Contract& contract = subject.contract;
  Problem problem = blank({1, k, 1}, contract, contract.outputs.front());
  for (const auto& [operand, scale] : {std::pair(&problem.a, sfa), {&problem.b, sfb}}) {
    operand->values.codes(0, 0).set_number(0, 0.5);
    operand->scales.codes(0, 0).set_number(0, scale);
  }
  const Outputs outputs = subject.compute(problem);
  if (outputs.bits.empty()) return Overflow::kNotTried;
  const double got = decode(outputs.bits[0], problem.output);
  if (!std::isfinite(got)) return Overflow::kOverflows;
  return allowances_for(problem, contract.rounding())[0].accepts(got) ? Overflow::kFine : Overflow::kWrong;
}

}  // namespace

std::string way_of_adding(const Subject& subject, std::uint64_t seed) {
  // The running sum climbs and comes back to nearly 0, so even a coarse output shows all that was lost on the way.
  const auto lost_at = [&](Size k) {
    Problem problem = positive_terms(k, subject.contract, seed);
    negate_second_halves(problem);
    steer_cancellation(problem, HUGE_VAL, seed);
    return drift_on(subject, problem);
  };
  const std::optional<Drift> lost = lost_at(8192);
  if (!lost) return "unknown";
  if (lost->rms == 0) return std::string(kExactWay);
  // One fp16 chain that rounds toward zero stalls on so long a climb, and may. It still keeps a shorter one.
  const auto keeps_a_short_climb = [&] {
    const std::optional<Drift> short_loss = lost_at(64);
    return subject.contract.accumulate == Accumulator::kFp16 && short_loss && short_loss->rms < 0x1p-5;
  };
  const bool could_be_a_stall = lost->mean < 0 && std::isfinite(lost->rms);
  if (!(lost->rms < 0x1p-5) && !(could_be_a_stall && keeps_a_short_climb())) return "none: it is wrong";
  if (lost->rms < 0x1p-13 && lost->mean < -0.7 * lost->rms) return std::string(kTruncatingWay);
  if (lost->rms < 0x1p-19) return std::string(kFp32Way);
  // Over these 512 blocks, their own roundings average out to about 2^-15. Those of a running sum do not.
  return std::string(lost->rms < 0x1p-14 ? kFp16BlocksWay : kFp16Way);
}

OverflowMap map_overflows(const Subject& subject) {
  const Contract& contract = subject.contract;
  OverflowMap map;
  const ElementType& type = contract.operands.front().a->scale;
  for (int exponent = type.least_exponent(); exponent <= type.largest_exponent(); ++exponent)
    map.scales.push_back(std::ldexp(1.0, exponent));
  map.scales.push_back(type.decode(type.largest()));
  const auto side = std::ssize(map.scales);
  map.cells.assign(side * side, Overflow::kNotTried);
  for (Size cell = 0; cell < side * side; ++cell) {
    const double sfa = map.scales[cell / side];
    const double sfb = map.scales[cell % side];
    if (std::max(sfa, sfb) > contract.max_scale) continue;
    // Short rows and long ones often take other paths.
    for (const Size k : {256, 4096}) {
      const Overflow seen = try_scales(subject, k, sfa, sfb);
      if (seen == Overflow::kNotTried) return map;
      if (map.cells[cell] == Overflow::kNotTried || map.cells[cell] == Overflow::kFine) map.cells[cell] = seen;
      if (seen == Overflow::kOverflows) map.least_product = std::min(map.least_product.value_or(HUGE_VAL), sfa * sfb);
    }
  }
  return map;
}

std::optional<Size> least_overflowing_k(const Subject& subject) {
  for (Size k = 256; k <= std::min<Size>(subject.contract.max_k, 1 << 17); k *= 2) {
    Problem problem = blank({1, k, 1}, subject.contract, subject.contract.outputs.back());
    for (Operand* operand : {&problem.a, &problem.b}) {
      operand->values.fill(operand->format->value.largest());
      operand->scales.fill(
          std::min(operand->format->scale.encode(4), subject.contract.largest_scale(operand->format->scale)));
    }
    negate_second_halves(problem);
    const Outputs outputs = subject.compute(problem);
    if (outputs.bits.empty()) break;
    if (!std::isfinite(decode(outputs.bits[0], problem.output))) return problem.shape.k;
  }
  return std::nullopt;
}

}  // namespace fp4check
