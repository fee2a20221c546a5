#include "properties/cases/named_shapes.hpp"

#include <algorithm>
#include <cmath>

#include "properties/cases/combinations.hpp"

namespace fp4check {
namespace {

// Tiling and layout are one setting, since tiles can be neither permuted nor given a step.
std::vector<TensorForm> forms_of(Role role, const Contract& contract) {
  std::vector<TensorForm> forms;
  for (const Tiling tiling : is_scale(role) ? contract.tilings_of(role) : std::vector{Tiling::kLinear}) {
    for (const LayoutKind layout : contract.layouts) {
      // The plainest tiling comes in every layout, and the other tilings in the plainest layout.
      if (forms.empty() || forms.front().tiling == tiling || layout == contract.layouts.front())
        forms.push_back({tiling, layout});
    }
  }
  return forms;
}

// The kinds of alpha that leave the outputs free to show other faults: 1, a power of two, a negative one, any other.
std::vector<float> telling_alphas(const Contract& contract, Rng& rng) {
  if (!contract.alpha) return {1};
  // A finer one could underflow a kernel that folds it into fp16 scales, so nothing could be judged.
  const double any = contract.is_narrow() ? rng.pick({5, 7, 11, 13}) / 16.0 : 0.55 + rng.fraction() / 3;
  return {1, rng.pick({0.5F, 0.25F, 0.125F}), rng.pick({-0.5F, -0.25F}), static_cast<float>(any)};
}

class NamedPlanner {
 public:
  NamedPlanner(const Contract& contract, const Effort& effort, std::uint64_t seed)
      : contract_(contract),
        effort_(effort),
        drawer_(contract, seed),
        alphas_(telling_alphas(contract, drawer_.rng())) {
    std::vector<std::size_t> counts;
    for (const Role role : kRoles) {
      forms_[index_of(role)] = forms_of(role, contract);
      counts.push_back(forms_[index_of(role)].size());
    }
    std::vector<std::size_t> plain_counts(counts.size(), 1);
    for (std::vector<std::size_t>* list : {&counts, &plain_counts})
      list->insert(list->end(), {contract.outputs.size(), alphas_.size()});
    each_value_ = cover_each_value(counts);
    // A special path is often taken only when all five tensors are plain, which no pair of settings ensures.
    each_pair_ = cover_each_pair(counts, cover_each_value(plain_counts));
  }

  void add(const Shape& shape, std::int64_t budget) {
    constexpr std::int64_t kElementsOfACall = 1 << 16;
    constexpr std::int64_t kCallsToSpare = 4;
    const std::int64_t cost = shape.terms() + shape.outputs() * effort_.row_overhead + kElementsOfACall;
    const std::vector<Combination>& combinations = cost * std::ssize(each_pair_) <= budget ? each_pair_ : each_value_;
    for (std::size_t i = 1; i < combinations.size(); ++i) add_telling(combined(shape, combinations[i], Pattern::kComb));
    if (contract_.alpha) add_masking_alphas(shape);
    if (contract_.alignment < kRoomyAlignment) add_least_aligned(shape);
    // Last, since a failure on sealed values cannot be shrunk. These take the first, plain combination.
    for (const Pattern pattern : dense_patterns(shape, kCallsToSpare * cost <= budget))
      add_telling(combined(shape, combinations.front(), pattern));
  }

  std::vector<Recipe> take() { return std::move(plan_); }

 private:
  Recipe combined(const Shape& shape, const Combination& combination, Pattern pattern) {
    Recipe recipe = drawer_.draw(shape, pattern, PlacementStyle::kUsual);
    for (const Role role : kRoles) {
      const TensorForm form = forms_[index_of(role)][combination[index_of(role)]];
      give_form(form, role, recipe.placement[role], shape, contract_, drawer_.rng());
    }
    recipe.values.output = contract_.outputs[combination[kRoles.size()]];
    recipe.values.alpha = AlphaKind::kOne;
    recipe.alpha = alphas_[combination[kRoles.size() + 1]];
    return recipe;
  }

  // It would keep a kernel from its special path, so it gets a call of its own.
  void add_least_aligned(const Shape& shape) {
    Recipe recipe = combined(shape, each_value_.front(), Pattern::kComb);
    for (TensorPlacement& tensor : recipe.placement.tensors) align_to_only(contract_.alignment, tensor);
    add_telling(recipe);
  }

  // Zero and a tiny alpha hide other faults, so they get calls of their own.
  void add_masking_alphas(const Shape& shape) {
    Recipe recipe = combined(shape, each_value_.front(), Pattern::kComb);
    recipe.alpha = 0;
    add_telling(recipe);
    if (contract_.is_narrow()) return;  // There a tiny alpha may underflow in a sound kernel.
    recipe.values.output = contract_.outputs.back();
    recipe.alpha = recipe.values.output == OutputType::kF16 ? 0x1p-18F : 0x1p-40F;
    add_telling(recipe);
  }

  std::vector<Pattern> dense_patterns(const Shape& shape, bool is_cheap) const {
    const bool is_contest = contract_.has_contest_rule(shape);
    std::vector<Pattern> patterns;
    if (!is_contest || is_cheap) patterns.push_back(contract_.is_narrow() ? Pattern::kRandomSigns : Pattern::kDense);
    if (is_contest) patterns.push_back(Pattern::kContest);
    if (contract_.max_error) patterns.push_back(Pattern::kOrdinary);
    return patterns;
  }

  bool gives_evidence(Recipe recipe) const {
    constexpr std::int64_t kMostBatches = 4;  // Further batches could only add evidence.
    recipe.shape.l = std::min(recipe.shape.l, kMostBatches);
    const Problem problem = make_call(recipe, contract_).problem;
    return std::ranges::any_of(allowances_for(problem, contract_.rounding()), [&](const Allowance& allowance) {
      const bool shows_terms = std::isfinite(allowance.low) && !allowance.accepts(0);
      return allowance.evidence != Evidence::kNone && (shows_terms || problem.alpha == 0);
    });
  }

  // Adds the recipe with values that can show a fault. A comb of 16 rows or more always can, since it has rows of one
  // term. With fewer rows, other seeds are tried, and then the pattern of single terms.
  void add_telling(Recipe recipe) {
    constexpr std::int64_t kRowsOfAComb = 16;
    constexpr int kTries = 16;
    const bool may_lack_evidence = recipe.shape.m < kRowsOfAComb && recipe.values.pattern != Pattern::kOrdinary;
    for (int t = 0; may_lack_evidence && t < kTries && !gives_evidence(recipe); ++t) {
      recipe.values.seed = drawer_.rng().next();
      if (t >= kTries / 4) recipe.values.pattern = Pattern::kOneHot;
    }
    recipe.is_named = true;
    plan_.push_back(recipe);
  }

  const Contract& contract_;
  const Effort& effort_;
  RecipeDrawer drawer_;
  std::vector<float> alphas_;
  std::array<std::vector<TensorForm>, kRoles.size()> forms_;
  // A combination gives each tensor's form, then the output type, then alpha.
  std::vector<Combination> each_value_, each_pair_;
  std::vector<Recipe> plan_;
};

}  // namespace

std::vector<Recipe> plan_named_shapes(const std::vector<Shape>& shapes, const Contract& contract, const Effort& effort,
                                      std::uint64_t seed) {
  if (shapes.empty()) return {};
  NamedPlanner planner(contract, effort, seed);
  for (const Shape& shape : shapes) planner.add(shape, effort.pairwise_elements / std::ssize(shapes));
  return planner.take();
}

}  // namespace fp4check
