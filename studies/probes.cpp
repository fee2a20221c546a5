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
  Problem problem(Dimensions(contract).snap(shape), contract.formats());
  problem.output = output;
  return problem;
}

// The finest, unless the kernel may round to it on the way, which is then part of how it adds.
OutputType output_to_probe(const Contract& contract) {
  return contract.output_roundings > 1 ? contract.outputs.front() : contract.outputs.back();
}

void negate_second_halves(Problem& problem) {
  for (Size i = 0; i < problem.shape.m; ++i) problem.a.values.codes(i, 0).negate(problem.shape.k / 2, problem.shape.k);
}

// From 0 to 6 in every format, and with all of a wider type's mantissa.
void draw_positive_values(CodeMatrix& matrix, Rng& rng) {
  if (matrix.type == &kE2m1) {
    values::draw_any_codes(matrix, rng);
    map_codes(matrix, [](Code code) { return kE2m1.magnitude(code); });
    return;
  }
  for (Size at = 0; at < matrix.places(); ++at)
    matrix.codes(0, 0).set_number(at, nvfp4::kLargestValue * rng.fraction());
}

// Positive terms under scales from 2^-6 to 2, so that sums need more bits than fp32 has, and fit fp16's range. E8M0 has
// no mantissa, so it starts at 2^-10.
Problem positive_terms(Size k, const Contract& contract, std::uint64_t seed) {
  Rng rng(seed);
  Problem problem = blank({256, k, 1}, contract, output_to_probe(contract));
  for (Operand* operand : {&problem.a, &problem.b}) draw_positive_values(operand->values, rng);
  for (Operand* operand : {&problem.a, &problem.b}) {
    const ElementType& type = operand->format->scale;
    const Code largest = std::min(type.power_of_two(0, type.largest_mantissa()), contract.largest_scale(type));
    const Code least = std::max(type.power_of_two(&type == &kE8m0 ? -10 : -6), contract.least_scale(type));
    for (Size at = 0; at < operand->scales.places(); ++at)
      operand->scales.codes(0, 0).set(
          at, rng.between(static_cast<int>(std::min(least, largest)), static_cast<int>(largest)));
  }
  problem.b.values.copy_first_row();  // What cancels for one token has to for all.
  problem.b.scales.copy_first_row();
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

// Makes the first element half of `scale`, if the format and the contract have that. A float has it in its value.
bool put_half_of(double scale, Operand& operand, const Contract& contract) {
  const Format& format = *operand.format;
  operand.values.codes(0, 0).set_number(0, format.has_scales ? 0.5 : scale / 2);
  if (format.has_scales) operand.scales.codes(0, 0).set_number(0, scale);
  return operand.element(0, 0, 0) == scale / 2 &&
         (!format.has_scales || contract.allows_scale(format.scale, operand.scales.codes(0, 0)[0]));
}

// Nothing if the call fails. A quarter of any product of two E4M3 scales fits fp16.
std::optional<Overflow> try_scales(const Subject& subject, Size k, double sfa, double sfb) {
  const Contract& contract = subject.contract;
  Problem problem = blank({1, k, 1}, contract, contract.outputs.front());
  if (!put_half_of(sfa, problem.a, contract) || !put_half_of(sfb, problem.b, contract)) return Overflow::kNotTried;
  if (sfa * sfb / 4 > format_of(problem.output).max_finite) return Overflow::kAnswerTooLarge;
  const Outputs outputs = subject.compute(problem);
  if (outputs.bits.empty()) return std::nullopt;
  const double got = decode(outputs.bits[0], problem.output);
  if (!std::isfinite(got)) return Overflow::kOverflows;
  return allowances_for(problem, contract.rounding())[0].accepts(got) ? Overflow::kFine : Overflow::kWrong;
}

// Each octave of E4M3 and its largest; or, where there is E8M0, powers of four that reach past both ends of fp16.
std::vector<double> scales_to_map(const Formats& pair) {
  std::vector<double> scales;
  if (&pair.a->scale == &kE8m0 || (pair.b->has_scales && &pair.b->scale == &kE8m0)) {
    for (int exponent = -18; exponent <= 18; exponent += 2) scales.push_back(two_to(exponent));
    return scales;
  }
  for (int exponent = kE4m3.least_exponent(); exponent <= kE4m3.largest_exponent(); ++exponent)
    scales.push_back(two_to(exponent));
  scales.push_back(nvfp4::kLargestScale);
  return scales;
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
  const Contract& contract = subject.contract;
  const bool is_bf16 =
      contract.rounding().precision(output_to_probe(contract)) == format_of(OutputType::kBf16).precision;
  // One 16-bit chain may stall on so long a climb. It still keeps a shorter one.
  const auto keeps_a_short_climb = [&] {
    const std::optional<Drift> short_loss = lost_at(64);
    return contract.is_narrow() && short_loss && short_loss->rms < (is_bf16 ? 0x1p-2 : 0x1p-5);
  };
  // In bf16 it may stay where it stalled, and never come down.
  const bool could_be_a_stall = (lost->mean < 0 || is_bf16) && std::isfinite(lost->rms);
  if (!(lost->rms < 0x1p-5) && !(could_be_a_stall && keeps_a_short_climb())) return "none: it is wrong";
  if (lost->rms < 0x1p-13 && lost->mean < -0.7 * lost->rms) return std::string(kTruncatingWay);
  if (lost->rms < 0x1p-19) return std::string(kFp32Way);
  // Losses of the next kinds overlap, so the contract has to tell which rounding it is.
  if (!has_16_bits(contract.accumulate) && contract.output_roundings > 1 &&
      output_to_probe(contract) != OutputType::kF32)
    return std::string(kEarlyRoundingWay);
  if (is_bf16) return std::string(lost->rms < 0x1p-10 ? kBf16BlocksWay : kBf16Way);
  // Over hundreds of blocks, their own roundings average out to about 2^-15. Those of a running sum do not.
  return std::string(lost->rms < 0x1p-14 ? kFp16BlocksWay : kFp16Way);
}

OverflowMap map_overflows(const Subject& subject) {
  OverflowMap map{scales_to_map(subject.contract.formats())};
  const auto side = std::ssize(map.scales);
  map.cells.assign(side * side, Overflow::kNotTried);
  for (Size cell = 0; cell < side * side; ++cell) {
    const double sfa = map.scales[cell / side];
    const double sfb = map.scales[cell % side];
    // Short rows and long ones often take other paths.
    for (const Size k : {256, 4096}) {
      const std::optional<Overflow> seen = try_scales(subject, k, sfa, sfb);
      if (!seen) return map;
      if (map.cells[cell] == Overflow::kNotTried || map.cells[cell] == Overflow::kFine) map.cells[cell] = *seen;
      if (seen == Overflow::kOverflows) map.least_product = std::min(map.least_product.value_or(HUGE_VAL), sfa * sfb);
    }
  }
  return map;
}

std::optional<Size> least_overflowing_k(const Subject& subject) {
  for (Size k = 256; k <= std::min<Size>(subject.contract.max_k, 1 << 17); k *= 2) {
    Problem problem = blank({1, k, 1}, subject.contract, output_to_probe(subject.contract));
    for (Operand* operand : {&problem.a, &problem.b}) {
      const Format& format = *operand->format;
      operand->values.fill(format.value.encode(format.has_scales ? 6 : 24));
      if (format.has_scales)
        operand->scales.fill(std::min(format.scale.encode(4), subject.contract.largest_scale(format.scale)));
    }
    negate_second_halves(problem);
    const Outputs outputs = subject.compute(problem);
    if (outputs.bits.empty()) break;
    if (!std::isfinite(decode(outputs.bits[0], problem.output))) return problem.shape.k;
  }
  return std::nullopt;
}

}  // namespace fp4check
