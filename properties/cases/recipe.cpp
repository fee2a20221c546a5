#include "properties/cases/recipe.hpp"

#include <bit>
#include <numeric>

#include "properties/cases/placements.hpp"
#include "properties/cases/resize.hpp"
#include "properties/cases/rng.hpp"

namespace fp4check {
namespace {

void add_placements(std::vector<Call>& calls, const Recipe& /*recipe*/, const Contract& contract, Rng& rng) {
  for (const PlacementStyle style : {PlacementStyle::kUsual, PlacementStyle::kAligned, PlacementStyle::kOneOdd,
                                     PlacementStyle::kOneOdd, PlacementStyle::kAllOdd}) {
    Call call = calls.front();
    call.placement = draw_placement(style, call.problem.shape, contract, rng);
    call.placement.tuning = calls.front().placement.tuning;
    for (TensorPlacement& tensor : call.placement.tensors) tensor.broadcast = false;  // It would change the problem.
    calls.push_back(std::move(call));
  }
}

void add_poisons(std::vector<Call>& calls, const Recipe& /*recipe*/, const Contract& /*contract*/, Rng& /*rng*/) {
  for (const Poison poison : kAllPoisons) {
    Call call = calls.front();
    for (TensorPlacement& tensor : call.placement.tensors) tensor.poison = poison;
    calls.push_back(std::move(call));
  }
}

std::vector<std::int64_t> shuffled_indices(std::int64_t count, Rng& rng) {
  std::vector<std::int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  rng.shuffle(indices);
  return indices;
}

// Multiplies every scale by 2^exponent, if all of them stay exact and inside the contract.
bool shift_scales(CodeMatrix& scales, int exponent, const Contract& contract) {
  const ElementType& type = *scales.type;
  const auto shifted = [&](Code code) {
    return type.decode(code) == 0 ? code : code + type.codes_per_octave() * exponent;
  };
  const auto can_shift = [&](Code code) {
    const auto size = static_cast<int>(type.magnitude(code));
    const auto [lower, higher] = std::minmax({size, size + type.codes_per_octave() * exponent});
    return type.decode(code) == 0 ||
           (std::cmp_greater_equal(lower, std::max(type.least_normal(), contract.least_scale(type))) &&
            std::cmp_less_equal(higher, contract.largest_scale(type)));
  };
  if (scales.bytes.empty() || !std::ranges::all_of(scales.distinct_codes(), can_shift)) return false;
  map_codes(scales, shifted);
  return true;
}

void add_symmetries(std::vector<Call>& calls, const Recipe& /*recipe*/, const Contract& contract, Rng& rng) {
  const Call original = calls.front();
  const Shape& shape = original.problem.shape;
  Selection order = select_all(shape);
  order.rows = shuffled_indices(shape.m, rng);
  order.batches = shuffled_indices(shape.l, rng);
  order.tokens = shuffled_indices(shape.n, rng);
  calls.push_back({select(original.problem, order), original.placement, original.launch});

  Call flipped = original;
  for (const Role role : {Role::kA, Role::kB}) {
    CodeMatrix& values = matrix_of(flipped.problem, role);
    map_codes(values, [&values](Code code) { return values.type->negated(code); });
    calls.push_back(flipped);
  }

  for (const Role role : kScaleRoles) {
    Call moved = original;
    const int exponent = rng.pick({-1, 1});
    if (!shift_scales(matrix_of(moved.problem, role), exponent, contract)) continue;
    if (contract.alpha) {
      moved.problem.alpha *= exponent > 0 ? 0.5F : 2.0F;
    } else if (!shift_scales(role == Role::kSfa ? moved.problem.b.scales : moved.problem.a.scales, -exponent,
                             contract)) {
      continue;
    }
    calls.push_back(std::move(moved));
  }
}

// Swaps two stretches of each row, as long as can be. Sums and xors over bytes or words stay as they were.
void swap_stretches(Problem& problem, Role role) {
  CodeMatrix& matrix = matrix_of(problem, role);
  const auto whole_columns = static_cast<std::uint64_t>(matrix.length / matrix.codes_per_column());
  const auto length = static_cast<std::int64_t>(std::bit_floor(whole_columns / 2)) * matrix.type->column_bytes();
  for (std::int64_t i = 0; i < matrix.rows * matrix.batches; ++i)
    std::swap_ranges(matrix.row(i, 0), matrix.row(i, 0) + length, matrix.row(i, 0) + length);
}

Call make_refill(Recipe recipe, const Contract& contract, Rng& rng) {
  recipe.values.seed = rng.next();
  return make_call(recipe, contract);
}

void add_new_contents(std::vector<Call>& calls, const Recipe& recipe, const Contract& contract, Rng& rng) {
  const Call other = make_refill(recipe, contract, rng);
  const std::span inputs = input_roles(other.problem.formats());
  std::vector<Role> roles(inputs.begin(), inputs.end());
  rng.shuffle(roles);
  for (const Role role : roles) {
    calls.push_back(calls.back());
    matrix_of(calls.back().problem, role) = matrix_of(other.problem, role);
  }
  calls.push_back(calls.back());
  if (contract.alpha) calls.back().problem.alpha = calls.back().problem.alpha == 1 ? 0.5F : 1;
  calls.push_back(calls.back());
  // A cache that sums or samples the contents notices the changes so far, but not the following ones.
  for (const Role role : roles) {
    calls.push_back(calls.back());
    swap_stretches(calls.back().problem, role);
  }
  for (const Role role : roles) {
    calls.push_back(calls.back());
    Problem& problem = calls.back().problem;
    const std::int64_t batch = rng.below(recipe.shape.l), row = rng.below(recipe.shape.m);
    change_one_factor(problem, role, {row, recipe.shape.n > 1 ? rng.below(recipe.shape.n) : 0, batch}, 1, rng);
    if (is_scale(role)) keep_scales_inside(matrix_of(problem, role), contract);
    match_broadcasts(calls.back());
  }
}

void add_refill(std::vector<Call>& calls, const Recipe& recipe, const Contract& contract, Rng& rng) {
  calls.push_back(make_refill(recipe, contract, rng));
}

void put_others_first(std::vector<Call>& calls, const Recipe& recipe, const Contract& contract, Rng& rng) {
  Recipe larger = recipe;
  larger.shape.k += contract.k_multiple * rng.between(1, static_cast<int>(2 + recipe.shape.k / contract.k_multiple));
  larger.shape.m += contract.m_multiple * rng.between(0, 1);
  if (const std::int64_t more = larger.shape.n + contract.n_multiple; more <= contract.max_n)
    larger.shape.n = std::min(contract.max_n / contract.n_multiple * contract.n_multiple, more * rng.between(1, 3));
  if (!contract.allows(larger.shape) || !within_limits(larger.shape, contract.b_rows)) larger.shape = recipe.shape;
  Recipe restrided = recipe;
  for (Recipe* other : {&restrided, &larger}) {
    other->values.seed = rng.next();
    other->placement = draw_placement(PlacementStyle::kAllOdd, other->shape, contract, rng);
  }
  const Call call = calls.front();
  calls = {make_call(larger, contract), call, make_call(restrided, contract)};
  // A plan that is kept for M and K meets other formats, or more tokens.
  Recipe alike = recipe;
  if (contract.operands.size() > 1) alike.values.formats = rng.pick(contract.operands);
  if (contract.max_n > 1 && rng.one_in(2)) alike.shape.n = contract.n_multiple;
  if ((contract.operands.size() > 1 || alike.shape != recipe.shape) && contract.allows(alike.shape))
    calls.insert(calls.begin() + 1, make_call(alike, contract));
}

struct RelationRow {
  int most_calls;
  bool is_sequence;  // Its calls make one case, and so run in order at the same addresses.
  void (*add_calls)(std::vector<Call>& calls, const Recipe& recipe, const Contract& contract, Rng& rng);
};

// In the order of Relation.
constexpr auto kRelationRows = std::to_array<RelationRow>({
    {1, false, [](auto&, auto&, auto&, auto&) {}},
    {6, false, add_placements},
    {5, false, add_poisons},
    {6, false, add_symmetries},
    {15, true, add_new_contents},
    {3, true, put_others_first},
    {2, true, add_refill},
});
static_assert(kRelationRows.size() == kRelationNames.size());

}  // namespace

void match_broadcasts(Call& call) {
  for (const Role role : kInputRoles) {
    if (!call.placement[role].broadcast) continue;
    CodeMatrix& matrix = matrix_of(call.problem, role);
    for (std::int64_t n = 1; n < matrix.batches; ++n)
      std::copy_n(matrix.row(0, 0), matrix.rows * matrix.row_bytes, matrix.row(0, n));
  }
}

Call make_call(const Recipe& recipe, const Contract& contract) {
  Call call{make_problem(recipe.shape, recipe.values, contract), recipe.placement, recipe.launch};
  call.problem.alpha = recipe.alpha.value_or(call.problem.alpha);
  match_broadcasts(call);
  return call;
}

int calls_in(Relation relation) { return kRelationRows.at(static_cast<std::size_t>(relation)).most_calls; }

std::vector<Case> make_cases(const Recipe& recipe, const Contract& contract) {
  return make_cases(make_call(recipe, contract), recipe, contract);
}

std::vector<Case> make_cases(Call call, const Recipe& recipe, const Contract& contract) {
  Rng rng(~recipe.values.seed);
  std::vector<Call> calls;
  calls.push_back(std::move(call));
  const RelationRow& relation = kRelationRows.at(static_cast<std::size_t>(recipe.relation));
  relation.add_calls(calls, recipe, contract, rng);
  std::vector<Case> cases(relation.is_sequence ? 1 : calls.size());
  for (std::size_t i = 0; i < calls.size(); ++i)
    cases[relation.is_sequence ? 0 : i].calls.push_back(std::move(calls[i]));
  return cases;
}

}  // namespace fp4check
