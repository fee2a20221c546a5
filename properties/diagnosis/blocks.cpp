// Terms that are right alone, in blocks that are skipped or that outgrow an integer.

#include <cmath>
#include <functional>

#include "properties/cases/resize.hpp"
#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

// Brings the value into the range from -limit up to limit, as two's complement does.
double wrapped(double value, double limit) { return value - 2 * limit * std::floor((value + limit) / (2 * limit)); }

struct Product {
  std::string_view name;
  bool with_sfa, with_sfb;
};

constexpr auto kProducts = std::to_array<Product>({{"", false, false},
                                                   {" times sfa's significand", true, false},
                                                   {" times sfb's significand", false, true},
                                                   {" times both scales' significands", true, true}});

double sum_with_wrapped_blocks(const Format& format, const std::vector<Block>& blocks, const Product& product,
                               int bits) {
  const auto significand_of = [&format](double scale) {
    return std::max(1, format.scale.significand(format.scale.encode(scale)));
  };
  const double to_units = std::ldexp(1.0, -2 * format.value.least_exponent());
  double sum = 0;
  for (const Block& block : blocks) {
    const double factor = to_units * (product.with_sfa ? significand_of(block.sfa) : 1) *
                          (product.with_sfb ? significand_of(block.sfb) : 1);
    sum += wrapped(block.dot * factor, std::ldexp(1.0, bits - 1)) / factor * block.sfa * block.sfb;
  }
  return sum;
}

// A block of the largest values is past any such limit, so a kernel that saturates gives the limit for it too.
bool saturates_when_full(const Probe& probe, double limit) {
  const Call full = Probe::with_largest_values(probe.blank(), probe.problem().block_size());
  return probe.measure(full) == rounded(limit, full.problem.output);
}

double sum_of(const std::vector<Block>& blocks) {
  double sum = 0;
  for (const Block& block : blocks) sum += block.dot * block.sfa * block.sfb;
  return sum;
}

}  // namespace

Explanation explain_shortcut(const Probe& probe) {
  const std::vector<Block> blocks = probe.blocks_of(probe.problem());
  const auto gives = [&](const std::function<double(Size, const Block&)>& dot_of) {
    double sum = 0;
    for (Size s = 0; s < std::ssize(blocks); ++s) sum += dot_of(s, blocks[s]) * blocks[s].sfa * blocks[s].sfb;
    return rounded(sum * probe.problem().alpha, probe.problem().output) == probe.got();
  };
  for (int bits = 7; bits <= 11; ++bits) {  // Of an integer that holds the dot product in quarters.
    for (const double limit : {std::ldexp(0.25, bits), std::ldexp(0.25, bits) - 0.25}) {
      if (!gives([limit](Size, const Block& block) { return std::clamp(block.dot, -limit, limit); }) ||
          !saturates_when_full(probe, limit))
        continue;
      return diagnosed("overflow", {kSaturates}, "a block's dot product saturates at {}", number(limit));
    }
  }
  for (Size skipped = 0; skipped < std::ssize(blocks) && !probe.out_of_work(); ++skipped) {
    if (blocks[skipped].dot == 0 ||
        !gives([skipped](Size s, const Block& block) { return s == skipped ? 0 : block.dot; }))
      continue;
    if (probe.measure(probe.one_term(skipped * probe.problem().block_size())) != 1 ||
        !probe.halves_with(Role::kSfb, probe.call()))
      continue;
    return diagnosed(
        "equivalence", {kBlockSkipped},
        "block {} is left out for these values and scales but not for all, as by a shortcut on zeros or repeats",
        skipped);
  }
  return std::nullopt;
}

Explanation explain_wrapping(const Probe& probe) {
  const Problem& problem = probe.problem();
  const bool has_small_integers = &problem.a.format->value == &kE2m1 && problem.b.format == problem.a.format;
  if (!has_small_integers || live_columns(problem, probe.output()).size() < 2) return std::nullopt;
  // A shrunk case lies just past the limit, where wrapping looks like a lost sign. Full blocks tell the two apart.
  const Call full = Probe::with_largest_values(probe.call(), problem.shape.k);
  const std::optional<double> seen_when_full = probe.measure(full);
  if (!seen_when_full) return std::nullopt;
  const std::array samples{std::pair(probe.blocks_of(problem), probe.got() / problem.alpha),
                           std::pair(probe.blocks_of(full.problem), *seen_when_full)};
  const auto fits = [&](const std::function<double(const std::vector<Block>&)>& predict) {
    return predict(samples.front().first) != sum_of(samples.front().first) &&
           std::ranges::all_of(samples, [&](const auto& sample) {
             const double predicted = predict(sample.first);
             return std::abs(predicted - sample.second) <= std::ldexp(std::abs(predicted), -7);  // bf16's spacing.
           });
  };
  for (const int bits : {8, 16}) {
    for (const Product& product : kProducts) {
      if (!fits([&](const auto& blocks) { return sum_with_wrapped_blocks(*problem.a.format, blocks, product, bits); }))
        continue;
      return diagnosed("overflow", {kWraps}, "a block's dot product{} wraps, as a {}-bit integer would", product.name,
                       bits);
    }
  }
  for (int exponent = 43; exponent > 0; --exponent) {  // No sum reaches 2^43.
    if (!fits([exponent](const auto& blocks) { return wrapped(sum_of(blocks), std::ldexp(1.0, exponent)); })) continue;
    return diagnosed("overflow", {kWraps}, "the sum wraps at 2^{}, as a fixed-point accumulator would", exponent);
  }
  return std::nullopt;
}

}  // namespace fp4check::diagnosis
