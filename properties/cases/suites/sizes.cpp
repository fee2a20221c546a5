// The suites that vary M, K, L and N.
#include "properties/cases/suites/suites.hpp"

namespace fp4check::suites {
namespace {

using Sizes = std::vector<Size>;

// No tile divides these: the first prime past 128, and the last before each power of two from 256 on.
Sizes primes(Size first, Size last) {
  Sizes sizes{131, 251, 509, 1021, 2039, 4093, 8191, 16381, 32749, 65521};
  std::erase_if(sizes, [=](Size size) { return size < first || size > last; });
  return sizes;
}

Size pick(Planner& plan, std::initializer_list<Size> sizes) { return plan.rng().pick(sizes); }

// Small and varied sizes for the two axes that are not swept, and smaller ones beside a long axis.
Shape small_shape(Planner& plan) {
  return {
      pick(plan, {1, 2, 3, 4, 5, 8, 9, kWarp / 2, kWarp + 1}),
      pick(plan, {kBlock, 2 * kBlock, 3 * kBlock, kTileK, kTileK + kBlock + 1, kStage, kStage + kBlock, 2 * kStage}),
      pick(plan, {1, 1, 2, 3})};
}

Shape thin_shape(Planner& plan, Size long_size, Size batches) {
  return {plan.rng().between(1, 4),
          long_size > k16Bits / 4 ? pick(plan, {3, kBlock}) : pick(plan, {kBlock, 5 * kBlock / 2, kTileK, kStage}),
          batches};
}

enum class Tried : std::uint8_t { kAlways, kWithinBudget };

// Each size gets a comb, which touches every column, then dense values, then any.
void sweep(Planner& plan, const Dimension& dimension, Tried tried, const Sizes& sizes) {
  const Size budget = plan.effort.suite_elements;
  for (const Size size : dimension.around(sizes)) {
    if (plan.share < 1 && plan.rng().fraction() > plan.share) continue;
    const bool is_long = size > (dimension.size == &Shape::k ? 4 * kPass : kMostThreads);
    for (int d = 0; d < (is_long ? 2 : 2 * plan.effort.draws); ++d) {
      Shape shape = small_shape(plan);
      if (is_long) shape = thin_shape(plan, size, d + 1);
      shape.*dimension.size = size;
      shape = plan.snap(shape);
      shape.*dimension.size = size;
      const Pattern pattern = d == 0 ? Pattern::kComb : (d == 1 ? Pattern::kDense : plan.any_pattern());
      const Recipe recipe = plan.draw(shape, pattern, d == 0 || is_long ? plan.fast_style() : plan.any_style());
      if (tried == Tried::kAlways && d == 0 && shape.terms() <= budget) {
        plan.require(recipe);
      } else {
        plan.offer(recipe);
      }
    }
  }
  plan.choose(tried == Tried::kAlways ? budget / 2 : budget);
}

}  // namespace

void k_sweep(Planner& plan) {
  const Dimension& k = plan.dimensions.k;
  sweep(plan, k, Tried::kAlways,
        joined({every(1, 1, 2 * kTileK + 2), every(kBlock, kBlock, kShortK), tile_edges(2 * kTileK, kShortK),
                every(k.multiple, k.multiple, 3 * k.multiple)}));
  Sizes beside_powers{k16Bits - 1, k16Bits};
  for (Size power = 4 * kPass; power < k16Bits; power *= 2)
    beside_powers.insert(beside_powers.end(), {power - 1, power, power + 1});
  sweep(plan, k, Tried::kAlways, beside_powers);
  sweep(plan, k, Tried::kWithinBudget,
        joined({tile_edges(kShortK, k16Bits - 1), tile_edges(kShortK, k16Bits - 1, kBlock), primes(1, k16Bits),
                every(kTileK, kShortK, 8 * kPass)}));
  sweep(plan, k, Tried::kWithinBudget, every(kStage, 8 * kPass, k16Bits));
  if (plan.affords_longest_rows()) {
    sweep(plan, k, Tried::kAlways,
          {k16Bits + 1, k16Bits + kStage, 2 * k16Bits + kBlock + 1, 4 * k16Bits + kTileK, kMaxK - 1, k.most});
  } else if (k.most < kMaxK) {
    sweep(plan, k, Tried::kAlways, {k.most});
  }
}

void m_sweep(Planner& plan) {
  const Dimension& m = plan.dimensions.m;
  sweep(plan, m, Tried::kAlways,
        joined({every(1, 1, kTileRows + 8), tile_edges(kTileRows, kMostThreads),
                every(m.multiple, m.multiple, 8 * m.multiple), primes(3 * kTileRows / 2, kMostThreads)}));
  sweep(plan, m, Tried::kWithinBudget,
        joined({tile_edges(kMostThreads, k16Bits / 4), every(kTileRows, kMostThreads, 8 * kMostThreads),
                primes(kMostThreads, 4 * kMostThreads)}));
  sweep(plan, m, Tried::kAlways, {4 * kMostThreads + 1, k16Bits / 4 + 1, k16Bits + 1});
  if (m.most < kMaxM) sweep(plan, m, Tried::kAlways, {m.most});
  if (plan.contract.k_multiple > kBlock) return;
  // One thread block too many for a grid's y, at 4 rows a block and, where calls are cheap, at 32.
  const auto past_the_grid = [](Size block_rows) { return (k16Bits + 1) * block_rows + 1; };
  sweep(plan, m, Tried::kAlways, {past_the_grid(4)});
  if (device_of(plan.contract.device).has_grids)
    plan.require(plan.draw(plan.snap({past_the_grid(kWarp), kBlock, 1}), Pattern::kDense));
}

void l_sweep(Planner& plan) {
  const Dimension& l = plan.dimensions.l;
  sweep(plan, l, Tried::kAlways, every(1, 1, kWarp / 2 + 2));
  const Sizes beside_thread_blocks{kMostThreads / 2 - 1, kMostThreads / 2 + 1, kMostThreads + 1, 2 * kMostThreads + 1,
                                   4 * kMostThreads + 1};
  sweep(plan, l, Tried::kWithinBudget,
        joined({tile_edges(kWarp / 2, 8 * kWarp), primes(1, 5 * kWarp), beside_thread_blocks}));
  sweep(plan, l, Tried::kAlways, {kWarp + 1, 2 * kWarp + 1, 8 * kWarp + 1});
  const Contract& contract = plan.contract;
  const bool batches_are_tiny = std::max(contract.m_multiple, contract.b_rows) * contract.k_multiple <= kPass;
  if (batches_are_tiny && plan.effort.row_overhead == 0) {
    sweep(plan, l, Tried::kAlways, {kMostThreads + 1, k16Bits - 1, k16Bits + 1});
  } else if (batches_are_tiny) {
    plan.require(plan.draw(plan.snap({1, kBlock, k16Bits + 1}), Pattern::kComb));
  }
  if (l.most < kMaxL) sweep(plan, l, Tried::kAlways, {l.most});
}

void n_sweep(Planner& plan) {
  const Dimension& n = plan.dimensions.n;
  if (n.most == 1) return;
  const Sizes few = n.around(
      joined({every(1, 1, kWarp + 2), every(n.multiple, n.multiple, 5 * n.multiple), tile_edges(kWarp, 2 * kWarp)}));
  sweep(plan, n, Tried::kAlways, joined({few, tile_edges(2 * kWarp, 8 * kWarp)}));
  sweep(plan, n, Tried::kAlways, {std::min(n.most, kMostThreads + 1), std::min(n.most, k16Bits + 1)});
  // Libraries compile a kernel for each number of tokens, or each tile of them.
  for (const Size tokens : few) {
    for (Shape shape : plan.assorted_shapes()) {
      shape.n = tokens;
      plan.offer(plan.draw(shape, plan.rng().one_in(2) ? Pattern::kComb : plan.any_pattern(), plan.any_style()));
    }
  }
  plan.choose(3 * plan.effort.suite_elements);
  // Whole tiles of tokens and one more, beside several tiles of rows, stages of K and batches.
  for (const Size tokens : n.around({2, 5, 8, 9, 16, 17, kWarp + 1, 2 * kWarp + 1})) {
    for (Shape shape : {Shape{kTileRows + 2, 2 * kStage + kBlock, 2}, Shape{kTileRows + kWarp, 3 * kStage, 1},
                        Shape{5, 4 * kPass + 2 * kBlock, 1}}) {
      shape.n = tokens;
      if (plan.rng().fraction() < plan.share)
        plan.require(plan.draw(plan.snap(shape), Pattern::kComb, plan.fast_style()));
    }
  }
}

void crossings(Planner& plan) {
  const Sizes odd_tails{kBlock + 1, kStage - 1, kStage + 1};
  for (const Size k : plan.dimensions.k.around(
           joined({every(kBlock, kBlock, 2 * kStage), every(kTileK, 2 * kStage, kPass), odd_tails}))) {
    const Shape few_tiles{pick(plan, {kTileRows + 2, 2 * kTileRows + 1, 3 * kTileRows}), k, 1};
    const Shape many_tiles{kTileRows * pick(plan, {4, 5, 8}), k, 1};
    const Shape batched{pick(plan, {3, kWarp}), k, pick(plan, {5, 8, 17})};
    for (const Shape& shape : {few_tiles, many_tiles, batched})
      plan.offer(plan.draw(plan.snap(shape), Pattern::kComb, plan.fast_style()));
  }
  plan.choose(3 * plan.effort.suite_elements);
  // Every pattern on long rows, on many rows and on many batches, each with a tail of one block.
  for (const Shape& shape : {Shape{2 * kWarp, kShortK + kBlock, 2}, Shape{2 * kWarp, 8 * kPass + kBlock, 1},
                             Shape{kWarp, 32 * kPass + kBlock, 1}, Shape{2 * kMostThreads + 1, kTileK + kBlock, 1},
                             Shape{4, kTileK + kBlock, 2 * kWarp + 1}}) {
    plan.require(plan.draw(plan.snap(shape), Pattern::kOneHot, plan.fast_style()));
    for (const Pattern pattern : patterns_for(plan.contract.formats()))
      plan.offer(plan.draw(plan.snap(shape), pattern, plan.fast_style()));
  }
  plan.choose(2 * plan.effort.suite_elements);
}

void large(Planner& plan) {
  constexpr int kShapes = 60;
  constexpr auto kModelRows = std::to_array<Size>({128, 256, 384, 512, 1024, 2048, 3072, 4096});
  constexpr auto kModelWidths = std::to_array<Size>({512, 1024, 2048, 3584, 4096, 5120, 7168, 8192, 14336, 16384});
  const auto at_or_beside = [&plan](Size size) {
    return plan.rng().one_in(3) ? size + pick(plan, {-kBlock, -1, 1, kBlock}) : size;
  };
  for (int s = 0; s < kShapes; ++s) {
    const Shape shape{at_or_beside(plan.rng().pick(kModelRows)), at_or_beside(plan.rng().pick(kModelWidths)),
                      pick(plan, {1, 1, 1, 2, 3, 4, 8})};
    const PlacementStyle style = plan.fast_style();
    plan.offer(
        plan.draw(plan.snap(shape), plan.rng().pick({Pattern::kComb, Pattern::kDense, Pattern::kOneHot}), style));
  }
  plan.choose(2 * plan.effort.suite_elements);
  if (plan.share < 1 && plan.rng().fraction() > plan.share) return;
  plan.require(plan.draw_refilled(plan.snap({32 * kTileRows, 4 * kPass, 1})));
  // The K sweep has only a few long rows in each call. These outnumber a GPU's multiprocessors.
  plan.require(plan.draw(plan.snap({3 * kTileRows / 2, 17 * kPass, 1}), Pattern::kComb));
}

}  // namespace fp4check::suites
