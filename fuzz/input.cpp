#include "fuzz/input.hpp"

#include <cmath>

#include "harness/contract/breaches.hpp"

namespace fp4check::fuzz {
namespace {

std::pair<std::int64_t, std::int64_t> bounds_of(const Stretch& stretch, std::int64_t size) {
  if (stretch.count == 0) return {0, size};
  const std::int64_t first = (stretch.first % size + size) % size;
  return {first, std::min(size, first + stretch.count)};
}

void apply(const Edit& edit, Problem& problem) {
  CodeMatrix& matrix = matrix_of(problem, edit.role);
  const auto [first_batch, end_batch] = bounds_of(edit.batches, matrix.batches);
  const auto [first_row, end_row] = bounds_of(edit.rows, matrix.rows);
  const auto [first_column, end_column] = bounds_of(edit.columns, matrix.row_bytes);

  for (std::int64_t n = first_batch; n < end_batch; ++n) {
    for (std::int64_t i = first_row; i < end_row; ++i) {
      std::fill(matrix.row(i, n) + first_column, matrix.row(i, n) + end_column, edit.byte);
    }
  }
  matrix.clear_spare_places();
}

Call make_call(const Step& step, const Contract& contract) {
  Call call = make_call(step.recipe, contract);
  for (const Edit& edit : step.edits) apply(edit, call.problem);
  if (!step.edits.empty()) match_broadcasts(call);
  if (step.alpha) call.problem.alpha = *step.alpha;
  return call;
}

bool is_inside(const Step& step, const Contract& contract) {
  Call settings{{}, step.recipe.placement, step.recipe.launch};
  settings.problem.shape = step.recipe.shape;
  settings.problem.output = step.recipe.values.output;
  const auto is_allowed = [&contract](const Edit& edit) {
    return !is_scale(edit.role) || contract.allows_scale(edit.byte);
  };
  return within_limits(step.recipe.shape, contract.b_rows) && breaches(settings, contract).empty() &&
         std::ranges::all_of(step.edits, is_allowed) && (!step.alpha || allows_alpha(contract, *step.alpha));
}

}  // namespace

std::vector<Case> make_cases(const Input& input, const Contract& contract) {
  const Step& first = input.steps.front();
  if (input.steps.size() == 1) return make_cases(make_call(first, contract), first.recipe, contract);
  std::vector<Case> cases(1);
  for (const Step& step : input.steps) cases.front().calls.push_back(make_call(step, contract));
  return cases;
}

std::int64_t cost_of(const Input& input) {
  constexpr std::int64_t kCostOfARow = 32;
  constexpr std::int64_t kCostOfAPage = 1 << 17;  // Mapped and unmapped for one call.
  constexpr std::int64_t kCostOfAWait = 1 << 18;
  std::int64_t cost = 0;
  for (const Step& step : input.steps) {
    const Shape& shape = step.recipe.shape;
    const Placement& placement = step.recipe.placement;
    cost += (shape.m + 1 + placement.b_rows / 8) * (shape.k + kCostOfARow) * shape.l;
    if (step.recipe.launch == Launch::kLateInputs || step.recipe.launch == Launch::kGraph) cost += kCostOfAWait;
    for (const Role role : kRoles) {
      const TensorPlacement& tensor = placement[role];
      const Extents extents = extents_of(role, shape, step.recipe.values.output, placement.b_rows, Formats());
      if (is_far(tensor, extents)) cost += kCostOfAPage * extents.along(*tensor.far_axis);
      if (tensor.tiling != Tiling::kLinear) cost += shape.l * swizzled_bytes(tensor.tiling, 1, extents.columns) / 4;
    }
  }
  return input.steps.size() == 1 ? cost * calls_in(input.steps.front().recipe.relation) : cost;
}

bool allows_alpha(const Contract& contract, float alpha) {
  const float size = std::abs(alpha);
  if (!contract.alpha) return alpha == 1;
  if (contract.accumulate == Accumulator::kFp16) return size > 0 && size <= 2 && 16 * size == std::floor(16 * size);
  return size == 0 || (size >= 0x1p-30F && size <= 0x1p20F);
}

bool is_inside(const Input& input, const Contract& contract) {
  return std::ranges::all_of(input.steps, [&contract](const Step& step) { return is_inside(step, contract); });
}

}  // namespace fp4check::fuzz
