#include "properties/large/large_plan.hpp"

#include "properties/cases/placements.hpp"
#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"
#include "properties/large/model_layers.hpp"
#include "properties/large/spreading.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

// What the emulator may spend on a call: enough for a few blocks, for a grid at its limit, and for a whole small layer.
constexpr Size kGlance = 6'000'000, kLook = 30'000'000, kStudy = 200'000'000;

class LargePlanner {
 public:
  LargePlanner(const Contract& contract, std::uint64_t seed) : contract_(contract), axes_(contract), rng_(seed) {}

  // A grid's y and z end at 65,535 blocks, and 65,536 is 0 in 16 bits.
  void add_grid_limits(Size most_terms) {
    constexpr Size kWrap = 1 << 16, kLargestTile = 256;
    for (const Dimension& axis : {axes_.m, axes_.l, axes_.n}) {
      std::vector<Size> sizes{kWrap, kWrap + 1, 2 * kWrap, 8 * kWrap + 1};
      if (axis.size != &Shape::l)
        sizes.insert(sizes.end(), {kLargestTile * kWrap - axis.multiple, kLargestTile * kWrap});
      Size last = 0;
      for (const Size size : sizes) {
        Shape shape = axes_.snap({1, kMxfp4.block_size, 1});
        shape.*axis.size = axis.at_or_above(size);
        const bool is_new = std::exchange(last, shape.*axis.size) != shape.*axis.size;
        if (is_new && last >= kWrap && shape.terms() <= most_terms) add(shape, next_pair(), kLook);
      }
    }
  }

  // The cheapest come first where there is no time for all.
  void add_within(std::vector<Shape> shapes, Size budget, Size work) {
    std::erase_if(shapes, [this](const Shape& shape) {
      return !contract_.allows(shape) || !within_spread_limits(shape, contract_.b_rows);
    });
    std::vector<Shape> kept = shapes;
    std::ranges::sort(kept, {}, [](const Shape& shape) { return std::pair(shape.terms(), shape); });
    std::erase_if(kept, [&budget](const Shape& shape) { return (budget -= shape.terms()) < 0; });
    for (const Shape& shape : shapes) {
      if (contains(kept, shape)) add(shape, next_pair(), work).is_paced = true;
    }
  }

  void add_model_layers(Size budget) {
    std::vector<Shape> shapes = model_layers();
    for (Shape& shape : shapes) shape.n = axes_.n.least;
    if (axes_.n.most > axes_.n.least) {
      for (Shape shape : std::vector(shapes)) {
        shape.n = axes_.n.at_or_above(std::max(rng_.pick<Size>({2, 4, 8, 16}), axes_.n.least + 1));
        shapes.push_back(shape);
      }
    }
    add_within(std::move(shapes), budget, kGlance);
  }

  // One tall matrix and one stack of experts, since a row's offset and a batch's are computed apart.
  void add_boundaries(const LargeEffort& effort) {
    constexpr std::size_t kMostPairs = 3;
    const Shape tall = axes_.snap({1, 4096, 1}), stack = axes_.snap({4096, 7168, 1});
    const Shape many_tokens = axes_.snap({1, 8192, 1});
    const Boundary first{Role::kA, 31, false};
    if (!effort.crosses_each_boundary) {
      const Formats& pair = contract_.operands.front();
      if (!add_past(first, tall, axes_.m, pair, effort)) add_past(first, stack, axes_.l, pair, effort);
      return;
    }
    for (std::size_t turn = 0; turn < std::min(kMostPairs, contract_.operands.size()); ++turn) {
      const Formats& pair = next_pair();
      for (const Boundary& boundary : {first, Boundary{Role::kA, 31}, Boundary{Role::kA, 32}}) {
        if (turn > 0 && boundary.bits < 32) continue;
        add_past(boundary, tall, axes_.m, pair, effort);
        add_past(boundary, stack, axes_.l, pair, effort);
      }
      for (const bool counts_bytes : {true, false})
        add_past({Role::kB, 31, counts_bytes}, many_tokens, axes_.n, pair, effort);
    }
    add_large_outputs(effort);
  }

  LargeRecipe& add(const Shape& shape, const Formats& pair, Size work) {
    return recipes.emplace_back(LargeRecipe{shape, settings_for(pair, shape), work});
  }

  std::vector<LargeRecipe> recipes;

 private:
  const Formats& next_pair() { return contract_.operands[turn_++ % contract_.operands.size()]; }

  // A test for 32 bits may count elements where the offsets count bytes, so each limit has a size of its own.
  void add_large_outputs(const LargeEffort& effort) {
    constexpr Size kFewestTokens = 16;  // With fewer, a would pass the limit first.
    const Formats& pair = contract_.operands.front();
    const Shape tall = axes_.snap({1 << 15, kMxfp4.block_size, 1});
    const Shape wide = axes_.snap({1, kMxfp4.block_size, 1, axes_.n.most});
    for (const Boundary& boundary : {Boundary{Role::kC, 31}, Boundary{Role::kC, 32}, Boundary{Role::kC, 31, false}}) {
      if (!add_past(boundary, tall, axes_.n, pair, effort) && wide.n >= kFewestTokens)
        add_past(boundary, wide, axes_.m, pair, effort);
    }
  }

  Call settings_for(const Formats& pair, const Shape& shape) {
    Call call{Problem({1, 1, 1}, pair), plain_placement(contract_)};
    call.problem.output = rng_.pick(contract_.outputs);
    if (contract_.alpha) call.problem.alpha = 0.5;
    if (has_streams(contract_)) call.launch = Launch::kOwnStream;
    for (const Role role : kRoles) call.placement[role].guard = Guard::kAfter;
    call.placement.poisons(Padding::kTileSlots) = !contract_.zero_scale_padding;
    for (const Role role : kScaleRoles) {
      const std::vector<Tiling>& tilings = contract_.tilings_of(role);
      // Tiles for each of very many batches, or zeros in them that are no scale, would not do.
      const bool has_choice = shape.l < 4096 && (!contract_.zero_scale_padding || &type_of(role, pair) != &kE8m0);
      call.placement[role].tiling = has_choice ? rng_.pick(tilings) : tilings.front();
    }
    return call;
  }

  // Grows the shape along the axis to a little past the boundary.
  std::optional<Shape> grown_past(const Boundary& boundary, Shape shape, const Dimension& axis, const Call& settings,
                                  const LargeEffort& effort) const {
    shape.*axis.size = axis.at_or_below(axis.most);
    if (!boundary.is_passed(settings, shape)) return std::nullopt;
    const Size last = boundary.last_size_before(settings, shape, axis.size);
    shape.*axis.size = axis.at_or_above(last + last / 32 + 2);
    const bool fits = within_spread_limits(shape, contract_.b_rows) && shape.terms() <= effort.boundary_terms;
    return fits ? std::optional(shape) : std::nullopt;
  }

  bool add_past(const Boundary& boundary, Shape shape, const Dimension& axis, const Formats& pair,
                const LargeEffort& effort) {
    const Call settings = settings_for(pair, shape);
    shape.*axis.size = axis.at_or_below(axis.most);
    if (!boundary.is_passed(settings, shape) && boundary.role == Role::kA && axis.size == &Shape::m)
      shape.k = axes_.k.at_or_below(std::min(kMaxK, (Size{1} << 34) / shape.m));
    const std::optional<Shape> past = grown_past(boundary, shape, axis, settings, effort);
    if (!past) return false;
    const bool is_new = std::ranges::none_of(recipes, [&](const LargeRecipe& other) {
      return other.shape == *past && other.settings.problem.formats() == pair;
    });
    if (!is_new) return true;
    LargeRecipe& recipe = recipes.emplace_back(LargeRecipe{*past, settings, kStudy});
    const Dimension& width = boundary.role == Role::kC ? axes_.m : axes_.k;
    while (width.size != axis.size && (shape.*width.size *= 4) <= std::min(width.most, kMaxK)) {
      if (const std::optional<Shape> wider = grown_past(boundary, shape, axis, settings, effort))
        recipe.substitutes.push_back(*wider);
    }
    return true;
  }

  const Contract& contract_;
  Dimensions axes_;
  Rng rng_;
  std::size_t turn_ = 0;
};

}  // namespace

std::vector<LargeRecipe> plan_large_sizes(const Contract& contract, const LargeEffort& effort,
                                          const std::vector<Shape>& compared, std::uint64_t seed) {
  LargePlanner planner(contract, seed);
  planner.add_within(compared, effort.compared_terms, kStudy / 2);
  planner.add_model_layers(effort.model_terms);
  planner.add_grid_limits(effort.grid_terms);
  planner.add_boundaries(effort);
  std::erase_if(planner.recipes,
                [&](const LargeRecipe& recipe) { return !within_spread_limits(recipe.shape, contract.b_rows); });
  return std::move(planner.recipes);
}

std::vector<LargeRecipe> plan_named_large_sizes(const Contract& contract, const std::vector<Shape>& shapes,
                                                std::uint64_t seed) {
  LargePlanner planner(contract, seed);
  for (const Shape& shape : shapes) {
    for (const Formats& pair : contract.operands) planner.add(shape, pair, 5 * kStudy);
  }
  return std::move(planner.recipes);
}

}  // namespace fp4check
