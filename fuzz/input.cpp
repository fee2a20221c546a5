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

// In a wide type the byte is the top of each value. Values that are not finite are outside every contract.
void apply(const Edit& edit, Problem& problem) {
  CodeMatrix& matrix = matrix_of(problem, edit.role);
  const ElementType& type = *matrix.type;
  const Code column = Code{edit.byte} << 8 * (type.column_bytes() - 1);
  if (matrix.bytes.empty() || (!is_scale(edit.role) && &type != &kE2m1 && !std::isfinite(type.decode(column)))) return;
  const auto [first_batch, end_batch] = bounds_of(edit.batches, matrix.batches);
  const auto [first_row, end_row] = bounds_of(edit.rows, matrix.rows);
  const auto [first_column, end_column] = bounds_of(edit.columns, matrix.columns());
  for (std::int64_t n = first_batch; n < end_batch; ++n) {
    for (std::int64_t i = first_row; i < end_row; ++i) {
      for (std::int64_t j = first_column; j < end_column; ++j)
        std::memcpy(matrix.row(i, n) + j * type.column_bytes(), &column, type.column_bytes());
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
  const Call settings = settings_of(step);
  const auto is_allowed = [&](const Edit& edit) { return allows_edit(step, edit.role, edit.byte, contract); };
  return within_limits(step.recipe.shape, contract.b_rows) && breaches(settings, contract).empty() &&
         settings.placement.has_token_axis == contract.has_tokens() && std::ranges::all_of(step.edits, is_allowed) &&
         (!step.alpha || allows_alpha(contract, *step.alpha));
}

}  // namespace

bool allows_edit(const Step& step, Role role, std::uint8_t byte, const Contract& contract) {
  return !is_scale(role) || contract.allows_scale(type_of(role, settings_of(step).problem.formats()), byte);
}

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
    const Call settings = settings_of(step);
    const Placement& placement = step.recipe.placement;
    cost += ((shape.m + 1) * (shape.n + 1) / 2 + placement.b_rows / 8) * (shape.k + kCostOfARow) * shape.l;
    if (step.recipe.launch == Launch::kLateInputs || step.recipe.launch == Launch::kGraph) cost += kCostOfAWait;
    for (const Role role : kRoles) {
      const TensorPlacement& tensor = placement[role];
      const Extents extents = extents_of(role, settings.problem, placement);
      if (is_far(tensor, extents)) cost += kCostOfAPage * extents.along(*tensor.far_axis);
      if (tensor.tiling != Tiling::kLinear) cost += shape.l * swizzled_bytes(tensor.tiling, 1, extents.columns) / 4;
    }
  }
  return input.steps.size() == 1 ? cost * calls_in(input.steps.front().recipe.relation) : cost;
}

bool allows_alpha(const Contract& contract, float alpha) {
  const float size = std::abs(alpha);
  if (!contract.alpha) return alpha == 1;
  if (contract.is_narrow()) return size > 0 && size <= 2 && 16 * size == std::floor(16 * size);
  return size == 0 || (size >= 0x1p-30F && size <= 0x1p20F);
}

bool is_inside(const Input& input, const Contract& contract) {
  return std::ranges::all_of(input.steps, [&contract](const Step& step) { return is_inside(step, contract); });
}

}  // namespace fp4check::fuzz
