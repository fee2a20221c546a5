// What becomes of a b that is plain floating-point numbers: their type, their range and their bits.
#include <cmath>

#include "properties/cases/resize.hpp"
#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

template <typename... Args>
Diagnosis of_activations(std::string detail, fmt::format_string<Args...> text, Args&&... args) {
  return diagnosed("equivalence", {kMisdecoded, Role::kB, std::move(detail)}, text, std::forward<Args>(args)...);
}

class ActivationProbe {
 public:
  ActivationProbe(const Probe& probe, Size column)
      : probe_(probe),
        column_(column),
        type_(probe.problem().b.format->value),
        own_(codes_for(probe.problem(), Role::kB, probe.output())[column]) {}

  Explanation other_type() const {
    for (const Format* other : kFormats) {
      const auto reads_so = [&](double number) {
        return misreading(number) == other->value.decode(type_.encode(number));
      };
      if (other->value.bits() == type_.bits() && reads_so(1) && reads_so(-0.5) && reads_so(1.5))
        return of_activations("type", "b is read as {}, not {}", other->name, type_.name());
    }
    return std::nullopt;
  }

  Explanation through_fp16() const {
    const auto is_rounded_so = [&](double value) {
      const double expected = rounded(value, OutputType::kF16), seen = misreading(value).value_or(value);
      return std::isfinite(expected) ? seen == expected : !std::isfinite(seen);
    };
    const double own = type_.decode(own_);
    if (!misreading(own) || !std::ranges::all_of(std::array{own, 0x1p17, 0x1p15, 0x1.4p-23, 0x1p-26}, is_rounded_so))
      return std::nullopt;
    return of_activations(
        "f16", "activations pass through fp16: they become infinite from 65520 on, and lose bits below 2^-14");
  }

  // Quantising or rescaling a group of activations together loses the small ones beside a large one.
  Explanation lost_beside_larger() const {
    const ConstCodeRow token = codes_for(probe_.problem(), Role::kB, probe_.output());
    const std::vector<Size> live = live_columns(probe_.problem(), probe_.output());
    const auto size_at = [&](Size j) { return std::abs(token.number(j)); };
    const Size largest = live.empty() ? column_ : std::ranges::max(live, {}, size_at);
    if (size_at(largest) <= size_at(column_)) return std::nullopt;
    const int top = exponent_of(size_at(largest));
    for (int below = 2; top - below >= type_.least_exponent() && below <= 48; ++below) {
      auto [call, factor] = probe_.one_term_with(Role::kB, column_, type_.power_of_two(top - below));
      const Call alone = call;
      call.problem.b.values.set_column(largest, token[largest]);
      if (probe_.measure(call) != 0) continue;
      if (std::abs(probe_.measure(alone).value_or(0) / factor / two_to(top - below) - 1) > 0x1p-6) break;
      return of_activations(
          "shared scale",
          "an activation acts as 0 beside one that is 2^{} times as large, as if they were quantised together", below);
    }
    return std::nullopt;
  }

  Explanation lost_range() const {
    const double own = std::abs(type_.decode(own_));
    const std::optional<double> acts_as = own > 0 ? misreading(own) : std::nullopt;
    if (!acts_as) return std::nullopt;
    if (*acts_as == 0 && own < 1) {
      const int least = last_right_exponent(exponent_of(own));
      if (least == type_.least_normal_exponent()) return of_activations("small", "subnormal activations act as 0");
      if (misreading(two_to(least - 2)) == 0.0)
        return of_activations("small", "activations below 2^{} act as 0", least);
    }
    // Twice as much gives the same, where the type has room for that.
    const double larger = std::min(2 * own, type_.decode(type_.largest()));
    if (own <= 1 || !same(misreading(larger).value_or(0), *acts_as)) return std::nullopt;
    if (!std::isfinite(*acts_as))
      return of_activations("large", "activations from about 2^{} on act as {}",
                            last_right_exponent(exponent_of(own) + 1) + 1, number(*acts_as));
    if (larger == own || *acts_as >= own) return std::nullopt;
    return of_activations("large", "activations are clamped at {}", number(*acts_as));
  }

  Explanation lost_bits() const {
    int kept = 1;
    while (kept <= type_.mantissa_bits() && shows_bit(kept, 1) == true) ++kept;
    if (kept > type_.mantissa_bits() || shows_bit(kept, 1) != false) return std::nullopt;
    // Sums or products of so few bits would lose the last one under a weight of 1.5.
    if (shows_bit(kept - 1, 1.5) == false) return std::nullopt;
    Call cut = probe_.call();
    map_codes(cut.problem.b.values, [&](Code code) { return code & ~(type_.largest_mantissa() >> (kept - 1)); });
    if (cut == probe_.call() || !probe_.is_right_in(cut)) return std::nullopt;
    return of_activations("bits", "activations keep {} bits, of the {} that {} has", kept, type_.mantissa_bits() + 1,
                          type_.name());
  }

  Explanation wrong_value() const {
    const std::optional<double> acts_as = probe_.misreading(Role::kB, column_, own_);
    if (!acts_as || !probe_.halves_with(Role::kSfa, probe_.one_term_with(Role::kB, column_, own_).first))
      return std::nullopt;
    return of_activations("value", "an activation of {}{} acts as {}", number(type_.decode(own_)),
                          column_ == 0 ? "" : fmt::format(" at k = {}", column_), number(*acts_as));
  }

 private:
  std::optional<double> misreading(double value) const {
    return probe_.misreading(Role::kB, column_, type_.encode(value));
  }

  // Going from 1 toward 2^wrong.
  int last_right_exponent(int wrong) const {
    int right = 0;
    while (std::abs(wrong - right) > 1) {
      const int middle = (right + wrong) / 2;
      (misreading(two_to(middle)) ? wrong : right) = middle;
    }
    return right;
  }

  // Whether weight * (1 + 2^-bit) is exact. Nothing if no output can tell. A second column takes the 1 away again.
  std::optional<bool> shows_bit(int bit, double weight) const {
    Call call = probe_.one_term(column_);
    Problem& problem = call.problem;
    problem.output = probe_.contract().outputs.back();
    problem.a.values.set_column(column_, problem.a.format->value.encode(weight));
    problem.b.values.set_column(column_, type_.encode(1 + two_to(-bit)));
    double expected = weight * (1 + two_to(-bit));
    if (const Size other = column_ == 0 ? 1 : column_ - 1; other < problem.shape.k) {
      problem.a.values.set_column(other, problem.a.format->value.encode(-weight));
      problem.b.values.set_column(other, type_.one());
      expected -= weight;
    }
    const std::optional<double> seen = probe_.measure(call);
    if (!seen || rounded(expected * problem.alpha, problem.output) != expected * problem.alpha) return std::nullopt;
    return *seen == expected;
  }

  const Probe& probe_;
  Size column_;
  const ElementType& type_;
  Code own_;
};

}  // namespace

Explanation explain_activations(const Probe& probe) {
  if (probe.problem().b.format->has_scales) return std::nullopt;
  for (const Size column : probe.suspect_columns()) {
    const ActivationProbe activation(probe, column);
    if (Explanation explanation = activation.lost_beside_larger()) return explanation;
    if (probe.measure(probe.one_term(column)) != 1) {
      if (Explanation explanation = activation.other_type()) return explanation;
      continue;  // Then the column is at fault, not its value.
    }
    for (const auto explain : {&ActivationProbe::through_fp16, &ActivationProbe::lost_range,
                               &ActivationProbe::lost_bits, &ActivationProbe::wrong_value}) {
      if (Explanation explanation = (activation.*explain)()) return explanation;
    }
  }
  return std::nullopt;
}

}  // namespace fp4check::diagnosis
