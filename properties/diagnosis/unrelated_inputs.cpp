// Outputs that follow inputs which have no part in them.

#include "properties/cases/recipe.hpp"
#include "properties/cases/resize.hpp"
#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

// Whether the watched output is right once the problem is `other`, in which it has the same terms.
bool is_right_in(const Probe& probe, Problem other) {
  // The failure has to come again with other scales too, or the call may have been right by chance.
  return other != probe.problem() &&
         probe.is_right_in({std::move(other), probe.call().placement, probe.call().launch}) &&
         probe.halves_with(Role::kSfb, probe.call());
}

}  // namespace

Explanation explain_other_outputs(const Probe& probe) {
  const Problem& problem = probe.problem();
  const auto [row, token, batch] = probe.output();
  Selection copies = select_all(problem.shape);
  std::ranges::fill(copies.tokens, token);
  if (is_right_in(probe, select(problem, copies)))
    return diagnosed("equivalence", {kOtherTokens},
                     "token {} depends on another token: it is right when all hold its values", token);
  std::ranges::fill(copies.rows, row);
  if (is_right_in(probe, select(problem, copies))) {
    return diagnosed("equivalence", {kOtherRows}, "row {} depends on another row: it is right when all hold its values",
                     row);
  }
  std::ranges::fill(copies.batches, batch);
  if (problem.shape.l > 1 && is_right_in(probe, select(problem, copies))) {
    return diagnosed("equivalence", {kOtherBatches},
                     "batch {} depends on another batch: it is right when all hold its values", batch);
  }
  return std::nullopt;
}

Explanation explain_idle_inputs(const Probe& probe) {
  Call bare = probe.call();
  keep_row_terms(bare.problem, probe.output());
  Call matched = bare;
  match_broadcasts(matched);
  if (matched != bare || !is_right_in(probe, std::move(bare.problem))) return std::nullopt;
  return diagnosed("equivalence", {kIdleInputs},
                   "the result depends on values or scales that only meet zeros: it is right once they are cleared");
}

}  // namespace fp4check::diagnosis
