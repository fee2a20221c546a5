// A sum that is cast to the output type while it is still too small by a power of two. Kernels that decode FP4 by
// moving its bits carry such a factor, and some make up for it only after the cast.
#include <cmath>
#include <utility>

#include "properties/cases/resize.hpp"
#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

constexpr int kMostShift = 126;  // From E2M1's bias to that of bf16.

template <int kShift>
double cast_too_small(double sum, double alpha, OutputType type) {
  return rounded(std::ldexp(rounded(std::ldexp(sum, -kShift), type), kShift) * alpha, type);
}

// By their shift.
constexpr auto kRules = []<int... kShifts>(std::integer_sequence<int, kShifts...>) {
  return std::array<OutputRule, sizeof...(kShifts)>{cast_too_small<kShifts>...};
}(std::make_integer_sequence<int, kMostShift + 1>());

// Keeps the shifts that give each output of one term.
class ShiftSieve {
 public:
  explicit ShiftSieve(const Probe& probe) : probe_(probe) {
    for (int shift = 1; shift <= kMostShift; ++shift) shifts_.push_back(shift);
  }

  void sift(const Problem& problem, double output) {
    const double sum = probe_.terms_of(problem).sum;
    std::erase_if(shifts_, [&](int shift) { return kRules[shift](sum, problem.alpha, problem.output) != output; });
    has_rounded_up_ |= std::abs(output) > std::abs(rounded(sum * problem.alpha, problem.output));
  }

  // Through each factor, since one that is decoded wrongly would pass for this under the others.
  void sift_other_sizes() {
    for (const Role role : input_roles(probe_.problem().formats())) {
      for (int exponent = -3; exponent <= 12; ++exponent) {
        for (const double factor : {two_to(exponent), 1.5 * two_to(exponent)}) {
          const std::optional<Call> call = shifts_.empty() ? std::nullopt : probe_.times(factor, role, probe_.call());
          const std::optional<double> seen = call ? probe_.measure(*call) : std::nullopt;
          if (seen) sift(call->problem, rounded(*seen * call->problem.alpha, call->problem.output));
        }
      }
    }
  }

  // Flushing to zero and truncating never round up.
  std::optional<int> shift() const {
    return shifts_.size() == 1 && has_rounded_up_ ? std::optional(shifts_.front()) : std::nullopt;
  }

 private:
  const Probe& probe_;
  std::vector<int> shifts_;
  bool has_rounded_up_ = false;
};

}  // namespace

Explanation explain_underflow(const Probe& probe) {
  const Problem& problem = probe.problem();
  const RowTerms terms = probe.terms_of(problem);
  const double cast_as_it_is = kRules[0](terms.sum, problem.alpha, problem.output);
  if (terms.count != 1 || !terms.is_finite() || probe.got() == cast_as_it_is) return std::nullopt;
  ShiftSieve sieve(probe);
  sieve.sift(problem, probe.got());
  sieve.sift_other_sizes();
  const std::optional<int> shift = sieve.shift();
  if (!shift) return std::nullopt;
  const int step = exponent_of(decode(OutputBits{1}, problem.output)) + *shift;
  Diagnosis diagnosis =
      diagnosed("equivalence", {kRounding, {}, "cast_too_small"},
                "small sums are rounded to multiples of 2^{}, as if they were cast to {} while 2^{} times too small",
                step, name_of(problem.output), *shift);
  diagnosis.model = {.kind = FaultModel::Kind::kOutputRule, .rule = kRules[*shift]};
  return diagnosis;
}

}  // namespace fp4check::diagnosis
