#include "studies/format_costs.hpp"

#include <cmath>
#include <tuple>

#include "base/machine.hpp"
#include "reference/gemv.hpp"

namespace fp4check {
namespace {

std::vector<double> exact_answers(const Problem& problem) {
  std::vector<double> answers;
  for (const RowTerms& row : fast_row_terms(view_of(problem), usable_cores()))
    answers.push_back(row.sum * problem.alpha);
  return answers;
}

// Nothing where all answers are zero.
std::optional<double> relative_error(std::span<const double> after, std::span<const double> before) {
  double errors = 0, answers = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    errors += (after[i] - before[i]) * (after[i] - before[i]);
    answers += before[i] * before[i];
  }
  return answers > 0 ? std::optional(std::sqrt(errors / answers)) : std::nullopt;
}

auto rank_of_cost(const FormatCost& cost) {
  return std::tuple(cost.is_stored, index_of(cost.weights),
                    cost.activations == nullptr ? -1 : index_of(cost.activations));
}

}  // namespace

void FormatCosts::add(const Setting& setting, const Sample& sample, std::span<const double> unquantised) {
  const bool is_stored = setting.stored != nullptr;
  if (!is_stored && unquantised.empty()) return;
  const auto answers_in = [&](const Formats& pair) {
    return exact_answers(sample.problem_in(pair, {0, setting.point.shape.n}));
  };
  const std::vector<double> as_stored = is_stored ? answers_in({setting.stored, &kF32Values}) : std::vector<double>();
  for (const Formats& pair : all_pairs()) {
    const bool is_wanted = pair.b->has_scales || (pair.b == &kF32Values && !is_stored);
    if (!is_wanted || !setting.comes_in(pair)) continue;
    const std::optional<double> error = relative_error(answers_in(pair), is_stored ? as_stored : unquantised);
    if (!error) continue;
    const FormatCost wanted{pair.a, pair.b->has_scales ? pair.b : nullptr, is_stored};
    auto cost = std::ranges::lower_bound(costs_, rank_of_cost(wanted), {}, rank_of_cost);
    if (cost == costs_.end() || rank_of_cost(*cost) != rank_of_cost(wanted)) cost = costs_.insert(cost, wanted);
    cost->parts.push_back({setting.point.setting, setting.point.shape.outputs(), *error});
  }
}

std::vector<FormatCost> FormatCosts::costs() const {
  std::vector<FormatCost> costs = costs_;
  for (FormatCost& cost : costs) {
    double squares = 0, outputs = 0;
    for (const FormatCost::Part& part : cost.parts) {
      squares += part.error * part.error * static_cast<double>(part.outputs);
      outputs += static_cast<double>(part.outputs);
    }
    cost.error = std::sqrt(squares / outputs);
  }
  return costs;
}

}  // namespace fp4check
