// The suites that vary the numbers in the tensors.
#include <ranges>

#include "properties/cases/suites/suites.hpp"

namespace fp4check::suites {
namespace {

// The seed says which scale bytes the pattern holds.
Recipe draw_scale_turn(Planner& plan, const Shape& shape, std::uint64_t seed, Pattern pattern = Pattern::kScaleCycle,
                       PlacementStyle style = PlacementStyle::kUsual) {
  Recipe recipe = plan.draw(shape, pattern, style);
  recipe.values.seed = seed;
  recipe.values.alpha = AlphaKind::kOne;
  return recipe;
}

Recipe draw_long_rows(Planner& plan, const Shape& shape, Pattern pattern,
                      PlacementStyle style = PlacementStyle::kUsual) {
  Recipe recipe = plan.draw(plan.snap(shape), pattern, style);
  recipe.values.alpha = without_rounding(recipe.values.alpha);
  return recipe;
}

// One call on a tile of rows shows each byte of sfa, and each lap shows them in another block.
void scale_bytes_on_each_path(Planner& plan) {
  const std::vector<Size> classes = plan.token_classes();
  for (const Size tokens : classes | std::views::drop(1)) {
    const Shape shape = plan.dimensions.snap({kTileRows, 2 * kTileK, 1, tokens});
    for (std::uint64_t lap = 0; lap < kTileColumns; ++lap) {
      const std::uint64_t seed = lap * kScaleCycleLength + (lap == kTileColumns - 1 ? kSignedScaleCycle : 0);
      plan.require(draw_scale_turn(plan, shape, seed, Pattern::kScaleCycle, PlacementStyle::kAligned));
    }
    if (plan.contract.nan_scales) plan.require(plan.draw(shape, Pattern::kNanScales, PlacementStyle::kAligned));
  }
}

// The length of a row picks a kernel's path, and long ones are split among thread blocks and steps. Each has to pass
// a NaN on, from either operand.
void nans_at_each_length(Planner& plan) {
  if (!plan.contract.nan_scales) return;
  std::vector<Size> lengths{256, 512, 768, kPass, 4 * kPass};
  if (plan.affords_longest_rows()) lengths.insert(lengths.end(), {k16Bits, 2 * k16Bits, kMaxK});
  for (std::uint64_t turn = 0; turn < kNanTurns; ++turn) {
    for (const Size k : lengths) {
      Recipe recipe = plan.draw(plan.dimensions.snap({1, k, 1}), Pattern::kNanScales, plan.fast_style());
      recipe.values.seed += turn - recipe.values.seed % kNanTurns;
      plan.require(recipe);
    }
  }
}

// As Pattern::kScaleExponent reads it.
std::uint64_t exponent_seed(Role role, std::uint64_t code) { return 2 * code + (is_vector(role) ? 1 : 0); }

// A decoder's special cases are at the ends of the range. The smallest shape shows them neither to a fast path nor to
// the later bytes of a word of scales.
void end_codes_on_each_path(Planner& plan, Role role, std::uint64_t codes) {
  for (const Size tokens : plan.token_classes()) {
    for (const std::uint64_t code : {std::uint64_t{0}, codes - 1}) {
      const Shape shape = plan.dimensions.snap({kWarp, tokens == 1 ? kPass : kStage, 1, tokens});
      Recipe recipe =
          draw_scale_turn(plan, shape, exponent_seed(role, code), Pattern::kScaleExponent, PlacementStyle::kAligned);
      recipe.values.output = plan.contract.outputs.back();
      plan.require(recipe);
    }
  }
}

}  // namespace

void patterns(Planner& plan) {
  for (const Shape& shape : plan.assorted_shapes()) {
    for (const Pattern pattern : patterns_for(plan.contract.formats())) {
      for (int d = 0; d < plan.effort.draws; ++d) plan.offer(plan.draw(shape, pattern, plan.fast_style()));
    }
  }
  plan.choose();
}

// Each byte once in the cheapest shape, so that none is left to chance, and then in each slot of each layout's tile.
void scale_bytes(Planner& plan) {
  const Shape smallest = plan.contract.smallest_shape();
  for (std::uint64_t seed = 0; seed < kScaleCycleLength; ++seed) {
    const Role cycled = seed < kScaleCycleLength / 2 ? Role::kSfa : Role::kSfb;
    if (&format_of(cycled, plan.contract.formats()) != &kNvfp4 && seed >= kNanTurns)
      continue;  // The next suite has those.
    plan.offer(draw_scale_turn(plan, smallest, seed));
    if (plan.contract.signed_scales) plan.offer(draw_scale_turn(plan, smallest, kSignedScaleCycle + seed));
    if (plan.contract.nan_scales && seed < kNanTurns)
      plan.offer(draw_scale_turn(plan, smallest, seed, Pattern::kNanScales));
  }
  plan.choose(2 * plan.effort.suite_elements);
  const Shape tile =
      plan.dimensions.snap({kTileRows, kTileColumns * plan.contract.formats().block_size(), kTileColumns});
  const auto seeds = kScaleCycleLength * static_cast<std::uint64_t>(ceil_div(kTileColumns, tile.l));
  for (const Tiling tiling : Contract().scale_layouts) {
    const auto takes_it = [&](Role role) { return contains(plan.contract.tilings_of(role), tiling); };
    if (std::ranges::none_of(scale_roles(plan.contract.formats()), takes_it)) continue;
    for (std::uint64_t seed = 0; seed < seeds; ++seed) {
      Recipe recipe = draw_scale_turn(plan, tile, seed);
      for (const Role role : kScaleRoles | std::views::filter(takes_it)) recipe.placement[role].tiling = tiling;
      plan.offer(recipe);
    }
  }
  plan.choose(plan.effort.tile_suites * plan.effort.suite_elements);
  scale_bytes_on_each_path(plan);
  nans_at_each_length(plan);
}

// Each E8M0 code of each operand, in both laps of its pattern, and then each part of the range of the wider values.
void ranges(Planner& plan) {
  const Contract& contract = plan.contract;
  const Formats& formats = contract.formats();
  const auto draw = [&](const Shape& shape, Pattern pattern, std::uint64_t seed) {
    Recipe recipe = draw_scale_turn(plan, shape, seed, pattern);
    if (!plan.rng().one_in(4) || pattern == Pattern::kScaleExponent)
      recipe.values.output = contract.outputs.back();  // It shows the most.
    return recipe;
  };
  const int exponents = contract.scale_exponents.most - contract.scale_exponents.least + 1;
  const auto codes = static_cast<std::uint64_t>(exponents);
  for (const Role role : scale_roles(formats)) {
    if (&type_of(role, formats) != &kE8m0) continue;
    for (std::uint64_t code = 0; code < 2 * codes; ++code)
      plan.require(draw(contract.smallest_shape(), Pattern::kScaleExponent, exponent_seed(role, code)));
    end_codes_on_each_path(plan, role, codes);
  }
  if (&formats.a->value == &kE2m1 && &formats.b->value == &kE2m1) return;
  constexpr std::uint64_t kDraws = 40;
  const std::uint64_t first_seed = plan.rng().next() / 2;
  const std::vector<Size> classes = plan.token_classes();
  for (std::uint64_t d = 0; d < kDraws; ++d) {
    const std::uint64_t turn = d / kExponentRanges;  // Each class gets all of them.
    const Size tokens = turn < classes.size() ? classes[turn] : plan.rng().between(1, 2);
    plan.require(draw(plan.dimensions.snap({2 * kWarp, 2 * kTileK, 1, tokens}), Pattern::kEveryValue, first_seed + d));
  }
}

void largest_sums(Planner& plan) {
  const Size longest = std::min(plan.contract.max_k, plan.affords_longest_rows() ? kMaxK : k16Bits);
  for (const Size k : {std::min(longest, 4 * kPass), std::min(longest, k16Bits), longest}) {
    // The pattern has one form for even seeds and one for odd ones.
    for (const std::uint64_t parity : {0, 1}) {
      Recipe recipe = plan.draw(plan.snap({k > k16Bits ? 1 : 2, k, 1}), Pattern::kLargestSum, plan.fast_style());
      recipe.values.seed += (recipe.values.seed + parity) % 2;
      plan.offer(recipe);
    }
  }
  plan.choose();
}

// The other suites thin their rows until the worst case is exact, which in fp16 leaves under 2,048 terms.
void long_rows(Planner& plan) {
  if (plan.contract.is_narrow()) {
    for (const Size passes : {4, 7, 16, 32})
      plan.require(draw_long_rows(plan, {4, passes * kPass, 1}, Pattern::kRandomSigns));
    std::vector<Size> lengths = tile_edges(kShortK, k16Bits, kBlock);
    lengths.push_back(plan.affords_longest_rows() ? plan.contract.max_k : k16Bits);
    for (const Size k : lengths) {
      const PlacementStyle style = plan.any_style();
      const Shape shape{plan.rng().pick<Size>({2, 5, kWarp + 1}), k, plan.rng().pick({1, 2})};
      plan.offer(draw_long_rows(plan, shape, Pattern::kRandomSigns, style));
    }
    plan.choose(plan.effort.suite_elements / 2);
  }
  if (!has_16_bits(plan.contract.accumulate) && !plan.contract.max_error) return;
  // Enough outputs for a statistic of their errors.
  for (const Shape& shape : {Shape{2 * kTileRows, 2 * kStage, 2}, Shape{2 * kTileRows, 2 * kPass, 1},
                             Shape{3 * kTileRows, 4 * kPass, 1}, Shape{kTileRows, 16 * kPass, 1}})
    plan.require(draw_long_rows(plan, shape, Pattern::kOrdinary));
}

}  // namespace fp4check::suites
