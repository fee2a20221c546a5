#include "properties/cases/plan.hpp"

#include <algorithm>
#include <map>

#include "properties/cases/named_shapes.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

constexpr Size kGateK = 65536;
constexpr Size kTinyRows = 8;  // A K past kGateK is tried only with so few rows.

std::vector<Size> joined(std::initializer_list<std::vector<Size>> lists) {
  std::vector<Size> all;
  for (const std::vector<Size>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

class Planner {
 public:
  Planner(const Contract& contract, const Effort& effort, std::uint64_t seed)
      : contract_(contract), effort_(effort), dimensions_(contract), drawer_(contract, seed), rng_(drawer_.rng()) {}

  // First, so that a kernel that caches its inputs is known for one before it can spoil other cases.
  void state() {
    for (const Shape& shape : assorted_shapes()) {
      for (const Relation relation : {Relation::kNewContents, Relation::kAfterAnother}) {
        offer(with(relation, drawer_.draw(shape, Pattern::kComb, PlacementStyle::kUsual)));
        offer(with(relation, drawer_.draw(shape, Pattern::kDense, drawer_.any_style())));
      }
    }
    close_suite();
  }

  void values() {
    for (const Shape& shape : assorted_shapes()) {
      for (const Pattern pattern : kPatterns) {
        for (int d = 0; d < effort_.draws; ++d) offer(drawer_.draw(shape, pattern, fast_style()));
      }
    }
    close_suite();
  }

  // Each byte once in the cheapest shape, so that none is left to chance, and then in each slot of each layout's tile.
  void scale_bytes() {
    const auto cycle = [this](const Shape& shape, std::uint64_t seed, Pattern pattern = Pattern::kScaleCycle) {
      Recipe recipe = drawer_.draw(shape, pattern, PlacementStyle::kUsual);
      recipe.values.seed = seed;
      recipe.values.alpha = AlphaKind::kOne;
      return recipe;
    };
    for (std::uint64_t seed = 0; seed < kScaleCycleLength; ++seed) {
      offer(cycle(dimensions_.snap({}), seed));
      if (contract_.signed_scales) offer(cycle(dimensions_.snap({}), kSignedScaleCycle + seed));
      if (contract_.nan_scales && seed < kNanTurns) offer(cycle(dimensions_.snap({}), seed, Pattern::kNanScales));
    }
    close_suite(2 * effort_.suite_elements);
    const Shape tile = dimensions_.snap({tile_rows(Tiling::k128x4), kTileColumns * kBlockSize, kTileColumns});
    for (const Tiling tiling : contract_.scale_layouts) {
      const auto seeds = kScaleCycleLength * static_cast<std::uint64_t>(ceil_div(kTileColumns, tile.l));
      for (std::uint64_t seed = 0; seed < seeds; ++seed) {
        Recipe recipe = cycle(tile, seed);
        for (const Role role : kScaleRoles) recipe.placement[role].tiling = tiling;
        offer(recipe);
      }
    }
    close_suite(effort_.tile_suites * effort_.suite_elements);
  }

  void sweep_k() {
    const std::vector<Size> primes{131, 251, 509, 1021, 2039, 4093, 8191, 16381, 32749, 65521};
    const Size step = dimensions_.k.multiple;
    sweep(dimensions_.k,
          joined({every(1, 1, 130), every(kBlockSize, 16, 2304), tile_edges(128, 2304), {step, 2 * step, 3 * step}}),
          true);
    std::vector<Size> powers;
    for (Size power = 4096; power <= kGateK; power *= 2) powers.insert(powers.end(), {power - 1, power, power + 1});
    std::erase(powers, kGateK + 1);
    sweep(dimensions_.k, powers, true);
    sweep(
        dimensions_.k,
        joined({tile_edges(2304, kGateK - 1), tile_edges(2304, kGateK - 1, kBlockSize), primes, every(64, 2304, 8192)}),
        false);
    sweep(dimensions_.k, every(256, 8192, kGateK), false);
    if (dimensions_.m.multiple <= kTinyRows) {
      sweep(dimensions_.k, {kGateK + 1, kGateK + 256, 2 * kGateK + 17, 4 * kGateK + 64, kMaxK - 1, contract_.max_k},
            true);
    } else if (contract_.max_k < kMaxK) {
      sweep(dimensions_.k, {contract_.max_k}, true);
    }
  }

  // An integer that is wide enough for most rows may be too narrow for the longest.
  void largest_sums() {
    const Size longest = dimensions_.m.multiple <= kTinyRows ? contract_.max_k : std::min(contract_.max_k, kGateK);
    for (const Size k : {std::min<Size>(longest, 4096), std::min(longest, kGateK), longest}) {
      for (const std::uint64_t parity : {0, 1}) {
        Recipe recipe = drawer_.draw(dimensions_.snap({k > kGateK ? 1 : 2, k, 1}), Pattern::kLargestSum, fast_style());
        recipe.values.seed += (recipe.values.seed + parity) % 2;
        offer(recipe);
      }
    }
    close_suite();
  }

  void sweep_m() {
    const Size step = dimensions_.m.multiple;
    sweep(dimensions_.m,
          joined({every(1, 1, 136), tile_edges(128, 1024), every(step, step, 8 * step), {251, 509, 1021}}), true);
    sweep(dimensions_.m, joined({tile_edges(1024, 16384), every(128, 1024, 8192), {2039, 4093}}), false);
    sweep(dimensions_.m, {4097, 16385, 65537}, true);
    if (contract_.max_m < kMaxM) sweep(dimensions_.m, {contract_.max_m}, true);
    // Past 65,535 blocks of 4 rows and, where calls are cheap, of 16 and 32.
    if (dimensions_.k.multiple <= kBlockSize) sweep(dimensions_.m, {4 * 65536 + 5}, true);
    if (contract_.device == DeviceKind::kCuda && dimensions_.k.multiple <= kBlockSize) {
      require(drawer_.draw(dimensions_.snap({32 * 65536 + 33, 16, 1}), Pattern::kDense, PlacementStyle::kUsual));
    }
  }

  void sweep_l() {
    sweep(dimensions_.l, every(1, 1, 18), true);
    sweep(dimensions_.l, joined({tile_edges(16, 256), {131, 511, 513, 1025, 2049, 4097}}), false);
    sweep(dimensions_.l, {33, 65, 257}, true);
    const Shape smallest = dimensions_.snap({});
    const bool tiny = std::max(smallest.m, contract_.b_rows) * smallest.k <= 1024;
    if (tiny && effort_.row_overhead == 0) sweep(dimensions_.l, {1025, 65535, 65537}, true);
    if (tiny && effort_.row_overhead > 0)
      require(drawer_.draw(dimensions_.snap({1, 16, 65537}), Pattern::kComb, PlacementStyle::kUsual));
    if (contract_.max_l < kMaxL) sweep(dimensions_.l, {contract_.max_l}, true);
  }

  // A path for many rows, long rows or many batches has its own tails and its own decoder.
  void crossings() {
    for (const Size k :
         dimensions_.k.around(joined({every(kBlockSize, 16, 512), every(64, 512, 1024), {17, 255, 257}}))) {
      for (const Shape& other : {Shape{rng_.pick({130, 257, 384}), k, 1}, Shape{rng_.pick({512, 640, 1024}), k, 1},
                                 Shape{rng_.pick({3, 32}), k, rng_.pick({5, 8, 17})}}) {
        offer(drawer_.draw(dimensions_.snap(other), Pattern::kComb, fast_style()));
      }
    }
    close_suite(3 * effort_.suite_elements);
    for (const Shape& shape :
         {Shape{64, 2320, 2}, Shape{64, 8208, 1}, Shape{32, 32784, 1}, Shape{2049, 80, 1}, Shape{4, 80, 65}}) {
      require(drawer_.draw(dimensions_.snap(shape), Pattern::kOneHot, fast_style()));
      for (const Pattern pattern : kPatterns) offer(drawer_.draw(dimensions_.snap(shape), pattern, fast_style()));
    }
    close_suite(2 * effort_.suite_elements);
  }

  void placements() {
    for (const Shape& shape : assorted_shapes()) {
      for (const Relation relation : {Relation::kPlacements, Relation::kPoisons, Relation::kSymmetries}) {
        for (int d = 0; d < effort_.draws; ++d)
          offer(with(relation, drawer_.draw(shape, drawer_.any_pattern(), drawer_.any_style())));
      }
    }
    close_suite();
    if (!contract_.allows(LayoutKind::kStrided)) return;
    for (int d = 0; d < 120 * effort_.draws; ++d) {
      const Shape shape{rng_.pick({2, 3, 5, 9}), rng_.pick({5, 32, 47, 64, 256, 1024}), rng_.pick({2, 3, 4})};
      offer(drawer_.draw(dimensions_.snap(shape), Pattern::kDense, PlacementStyle::kFar));
    }
    close_suite();
  }

  void streams(const std::vector<Shape>& shapes) {
    if (contract_.device != DeviceKind::kCuda || !contract_.streams) return;
    for (const Shape& shape : shapes) {
      for (const Launch launch : {Launch::kLateInputs, Launch::kGraph}) {
        for (const PlacementStyle style : {fast_style(), PlacementStyle::kAllOdd}) {
          Recipe recipe = drawer_.draw(shape, Pattern::kComb, style);
          recipe.launch = launch;
          offer(recipe);
        }
      }
    }
    close_suite();
  }

  void random() {
    const Size typical = std::max(effort_.typical_elements, 4 * dimensions_.snap({}).elements());
    for (const Shape& shape :
         random_shapes(contract_, effort_.random_cases / effort_.cases_per_shape, typical, rng_.next())) {
      for (int c = 0; c < effort_.cases_per_shape; ++c)
        offer(drawer_.draw(shape, drawer_.any_pattern(), drawer_.any_style()));
    }
    close_suite(8 * effort_.suite_elements);
  }

  // Kernels switch to other paths once there is enough work to fill a GPU.
  void large() {
    for (int d = 0; d < 60; ++d) {
      const auto beside = [this](Size size) { return rng_.one_in(3) ? size + rng_.pick({-16, -1, 1, 16}) : size; };
      const Shape shape{beside(rng_.pick({128, 256, 384, 512, 1024, 2048, 3072, 4096})),
                        beside(rng_.pick({512, 1024, 2048, 3584, 4096, 5120, 7168, 8192, 14336, 16384})),
                        rng_.pick({1, 1, 1, 2, 3, 4, 8})};
      offer(drawer_.draw(dimensions_.snap(shape), rng_.pick({Pattern::kComb, Pattern::kDense, Pattern::kOneHot}),
                         fast_style()));
    }
    close_suite(2 * effort_.suite_elements);
    require(refilled(dimensions_.snap({4096, 4096, 1})));
    // The sweep's long rows come few at a time. These outnumber a GPU's multiprocessors.
    require(drawer_.draw(dimensions_.snap({192, 17408, 1}), Pattern::kComb, PlacementStyle::kUsual));
  }

  // The other suites thin their rows until the worst case is exact, which in fp16 leaves under 2,048 terms.
  void long_rows() {
    const bool is_fp16 = contract_.accumulate == Accumulator::kFp16;
    const auto dense = [this](const Shape& shape, Pattern pattern, PlacementStyle style) {
      Recipe recipe = drawer_.draw(dimensions_.snap(shape), pattern, style);
      recipe.values.alpha = recipe.values.alpha == AlphaKind::kOne ? AlphaKind::kOne : AlphaKind::kPowerOfTwo;
      return recipe;
    };
    if (is_fp16) {
      for (const Size k : {4096, 7168, 16384, 32768})
        require(dense({4, k, 1}, Pattern::kRandomSigns, PlacementStyle::kUsual));
      const Size longest = dimensions_.m.multiple <= kTinyRows ? contract_.max_k : kGateK;
      for (const Size k : joined({tile_edges(2304, kGateK, kBlockSize), {longest}}))
        offer(dense({rng_.pick({2, 5, 33}), k, rng_.pick({1, 2})}, Pattern::kRandomSigns, drawer_.any_style()));
      close_suite(effort_.suite_elements / 2);
    }
    if (!is_fp16 && !contract_.max_error) return;
    for (const Shape& shape : {Shape{256, 512, 2}, Shape{256, 2048, 1}, Shape{384, 4096, 1}, Shape{128, 16384, 1}})
      require(dense(shape, Pattern::kOrdinary, PlacementStyle::kUsual));
  }

  void named(const std::vector<Shape>& shapes) {
    // With one layout, a shape's refilled comb differs from a named one only in settings that it drew by chance. It
    // takes that one's settings, which saves a call.
    std::map<Shape, std::size_t> refills;
    for (std::size_t i = 0; i < plan_.size() && contract_.layouts.size() == 1; ++i) {
      if (plan_[i].relation == Relation::kRefilled) refills.emplace(plan_[i].shape, i);
    }
    for (const Recipe& recipe : plan_named_shapes(shapes, contract_, effort_, rng_.next())) {
      if (recipe.values.pattern == Pattern::kComb && refills.contains(recipe.shape)) {
        plan_[refills.extract(recipe.shape).mapped()] = with(Relation::kRefilled, recipe);
      } else {
        plan_.push_back(recipe);
      }
    }
  }

  // `rounds` of everything on one shape, as far as the budget goes. The first few are never left out.
  void concentrate(const Shape& shape, int rounds, Size budget) {
    const bool thorough = effort_.thorough_on_listed || shape.elements() <= effort_.suite_elements / 4;
    require(refilled(shape));
    if (thorough) {
      for (const Pattern pattern : {Pattern::kOneHot, Pattern::kDense, Pattern::kLargeScales}) {
        require(drawer_.draw(shape, pattern, PlacementStyle::kUsual));
      }
    }
    for (int round = 0; round < rounds; ++round) {
      for (const Pattern pattern : kPatterns) offer(drawer_.draw(shape, pattern, drawer_.any_style()));
      for (const Relation relation : {Relation::kNewContents, Relation::kPlacements, Relation::kPoisons}) {
        offer(with(relation, drawer_.draw(shape, Pattern::kComb, PlacementStyle::kUsual)));
      }
    }
    close_suite(budget);
    streams({shape});
  }

  void listed() {
    std::vector<Shape> shapes = contract_.shapes;
    std::ranges::sort(shapes, {}, [](const Shape& shape) { return std::pair(shape.elements(), shape); });
    for (const Shape& shape : shapes) {
      const Size budget = std::max(effort_.suite_elements / std::ssize(shapes),
                                   std::min(effort_.suite_elements, 24 * shape.elements()) / 2);
      concentrate(shape, 2, shapes.size() <= 4 ? 3 * effort_.suite_elements : budget);
      const bool small = shape.elements() <= effort_.suite_elements / 16;
      const std::size_t most = small ? 16 : (effort_.thorough_on_listed ? 6 : 3);
      const std::vector<Shape> others = neighbours(shape, contract_);
      for (std::size_t i = 0; i < std::min(most, others.size()); ++i) {
        require(drawer_.draw(others[i], Pattern::kComb, PlacementStyle::kUsual));
      }
    }
  }

  // Tiny ones, tails in each axis, and whole tiles.
  std::vector<Shape> assorted_shapes() const {
    std::vector<Shape> shapes;
    for (const Shape& shape : std::initializer_list<Shape>{
             {1, 1, 1},    {1, 16, 1},   {2, 32, 2},    {3, 7, 2},     {4, 64, 1},     {5, 47, 3},    {8, 256, 1},
             {16, 256, 2}, {7, 333, 2},  {32, 512, 1},  {33, 80, 2},   {128, 64, 2},   {130, 200, 1}, {9, 1040, 2},
             {4, 2048, 2}, {3, 4113, 1}, {2, 16384, 1}, {256, 256, 3}, {128, 1024, 1}, {6, 768, 9}}) {
      if (!contains(shapes, dimensions_.snap(shape))) shapes.push_back(dimensions_.snap(shape));
    }
    return shapes;
  }

  std::vector<Recipe> take() { return std::move(plan_); }

 private:
  static Recipe with(Relation relation, Recipe recipe) {
    recipe.relation = relation;
    return recipe;
  }

  // A path for a large shape may have a cache of its own. Both calls are in memory at once, hence the limit.
  Recipe refilled(const Shape& shape) {
    constexpr Size kMostElements = Size{1} << 31;
    const Relation relation = shape.elements() <= kMostElements ? Relation::kRefilled : Relation::kNone;
    return with(relation, drawer_.draw(shape, Pattern::kComb, PlacementStyle::kUsual));
  }

  PlacementStyle fast_style() {
    return rng_.pick({PlacementStyle::kUsual, PlacementStyle::kUsual, PlacementStyle::kAligned});
  }

  // The other two sizes are small, and vary.
  void sweep(const Dimension& dimension, const std::vector<Size>& sizes, bool required) {
    for (const Size size : dimension.around(sizes)) {
      const bool long_axis = size > (dimension.size == &Shape::k ? 4096 : 1024);
      for (int d = 0; d < (long_axis ? 2 : 2 * effort_.draws); ++d) {
        Shape shape{rng_.pick({1, 2, 3, 4, 5, 8, 9, 16, 33}), rng_.pick({16, 32, 48, 64, 81, 256, 272, 512}),
                    rng_.pick({1, 1, 2, 3})};
        if (long_axis)
          shape = {rng_.between(1, 4), size > 16384 ? rng_.pick({3, 16}) : rng_.pick({16, 40, 64, 256}), d + 1};
        shape = dimensions_.snap(shape);
        shape.*dimension.size = size;
        const Pattern pattern = d == 0 ? Pattern::kComb : (d == 1 ? Pattern::kDense : drawer_.any_pattern());
        const Recipe recipe = drawer_.draw(shape, pattern, d == 0 || long_axis ? fast_style() : drawer_.any_style());
        if (required && d == 0 && shape.elements() <= effort_.suite_elements) {
          require(recipe);
        } else {
          offer(recipe);
        }
      }
    }
    close_suite(required ? effort_.suite_elements / 2 : effort_.suite_elements);
  }

  void require(const Recipe& recipe) {
    if (within_limits(recipe.shape, contract_.b_rows) && recipe.shape.elements() <= effort_.most_elements)
      plan_.push_back(recipe);
  }

  void offer(const Recipe& recipe) { offers_.push_back(recipe); }

  void close_suite() { close_suite(effort_.suite_elements); }

  // Takes as many offers as the budget pays for. A cheap one is likelier to stay, and every one has a chance.
  void close_suite(Size budget) {
    const auto cost = [this](const Recipe& recipe) {
      return ((recipe.shape.m + contract_.b_rows / 8) * recipe.shape.k + recipe.shape.m * effort_.row_overhead) *
             recipe.shape.l * calls_in(recipe.relation);
    };
    std::vector<std::pair<double, std::size_t>> ranks;
    ranks.reserve(offers_.size());
    for (std::size_t i = 0; i < offers_.size(); ++i)
      ranks.emplace_back(static_cast<double>(cost(offers_[i])) * rng_.fraction(), i);
    std::ranges::sort(ranks);
    std::vector<bool> kept(offers_.size());
    for (const auto& [rank, i] : ranks) {
      kept[i] = cost(offers_[i]) <= budget;
      if (kept[i]) budget -= cost(offers_[i]);
    }
    for (std::size_t i = 0; i < offers_.size(); ++i) {
      if (kept[i]) require(offers_[i]);
    }
    offers_.clear();
  }

  const Contract& contract_;
  Effort effort_;
  Dimensions dimensions_;
  RecipeDrawer drawer_;
  Rng& rng_;
  std::vector<Recipe> offers_, plan_;
};

}  // namespace

Effort default_effort(DeviceKind device, Protocol protocol) {
  constexpr Size kMillion = 1'000'000;
  constexpr Size kPairwiseElements = Size{1} << 31;
  const bool native = protocol == Protocol::kNative;
  if (device == DeviceKind::kCpu) {
    return {.suite_elements = 12 * kMillion,
            .random_cases = native ? 7000 : 1000,
            .typical_elements = 1 << 16,
            .draws = native ? 2 : 1,
            .thorough_on_listed = false,
            .tile_suites = 3,
            .pairwise_elements = kPairwiseElements};
  }
  return {300 * kMillion,   native ? 10000 : 2500, 1 << 19, native ? 3 : 2, true, native ? 1 : 6, kMaxElements, 0, 1,
          kPairwiseElements};
}

Recipe RecipeDrawer::draw(const Shape& shape, Pattern pattern, PlacementStyle style) {
  Recipe recipe{shape, {pattern, AlphaKind::kOne, rng_.pick(contract_.outputs), rng_.next()}};
  // These two carry the sweeps, so their rows stay exact.
  const bool keep_exact = pattern == Pattern::kComb || style == PlacementStyle::kFar;
  if (contract_.alpha && !rng_.one_in(3)) {
    recipe.values.alpha = keep_exact ? AlphaKind::kPowerOfTwo
                                     : rng_.pick({AlphaKind::kPowerOfTwo, AlphaKind::kPowerOfTwo, AlphaKind::kAny,
                                                  AlphaKind::kAny, AlphaKind::kExtreme});
  }
  recipe.placement = draw_placement(style, shape, contract_, rng_);
  if (contract_.device == DeviceKind::kCuda && contract_.streams && !rng_.one_in(4)) recipe.launch = Launch::kOwnStream;
  return recipe;
}

Pattern RecipeDrawer::any_pattern() {
  return rng_.one_in(2) ? rng_.pick({Pattern::kDense, Pattern::kComb, Pattern::kOneHot}) : rng_.pick(kPatterns);
}

PlacementStyle RecipeDrawer::any_style() {
  return rng_.pick({PlacementStyle::kUsual, PlacementStyle::kAligned, PlacementStyle::kOneOdd, PlacementStyle::kOneOdd,
                    PlacementStyle::kAllOdd});
}

std::vector<Recipe> make_plan(const Contract& contract, const Effort& effort, std::uint64_t seed) {
  Planner planner(contract, effort, seed);
  planner.state();
  planner.values();
  planner.scale_bytes();
  planner.sweep_k();
  planner.largest_sums();
  planner.sweep_m();
  planner.sweep_l();
  planner.crossings();
  planner.placements();
  planner.streams(planner.assorted_shapes());
  planner.random();
  planner.listed();
  planner.large();
  // Last, so that a fault is first met on values that can be shrunk.
  planner.named(contract.shapes);
  planner.long_rows();
  return planner.take();
}

std::vector<Recipe> make_plan_for(const std::vector<Shape>& shapes, const Contract& contract, const Effort& effort,
                                  std::uint64_t seed) {
  Effort thorough = effort;
  thorough.thorough_on_listed = true;
  thorough.most_elements = kMaxElements;
  Planner planner(contract, thorough, seed);
  for (const Shape& shape : shapes) {
    const auto rounds = static_cast<int>(ceil_div(std::int64_t{8} * effort.draws, std::ssize(shapes)));
    planner.concentrate(shape, rounds, 16 * effort.suite_elements / std::ssize(shapes));
  }
  planner.named(shapes);
  return planner.take();
}

}  // namespace fp4check
