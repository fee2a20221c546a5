#include "properties/cases/generators.hpp"

#include <rapidcheck.h>

#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check {
namespace {

namespace gen = rc::gen;
using Size = std::int64_t;

// Without resize, inRange narrows its range with the test size and seldom reaches the end.
rc::Gen<Size> uniform(Size least, Size most) { return gen::resize(rc::kNominalSize, gen::inRange(least, most + 1)); }

// Some tiles whose size is a power of two, and one of the distances more.
rc::Gen<Size> near_tiles(Size least_bits, Size most_bits, Size most_tiles, const std::vector<Size>& distances) {
  return gen::apply([](Size bits, Size tiles, Size distance) { return (tiles << bits) + distance; },
                    uniform(least_bits, most_bits), uniform(1, most_tiles), gen::elementOf(distances));
}

rc::Gen<Size> any_magnitude(Size least_bits, Size most_bits) {
  return gen::mapcat(uniform(least_bits, most_bits - 1),
                     [](Size bits) { return uniform(Size{1} << bits, Size{2} << bits); });
}

// The short ranges grow with the multiples, or they would all snap to one size.
rc::Gen<Shape> allowed_shapes(const Dimensions& dimensions) {
  const Size m_step = dimensions.m.multiple;
  const Size k_step = dimensions.k.multiple;
  const auto m = gen::weightedOneOf<Size>({{5, uniform(1, 4 + 3 * m_step)},
                                           {4, uniform(1, 40)},
                                           {3, near_tiles(2, 7, 3, {-1, 0, 0, 0, 1, 2})},
                                           {1, any_magnitude(5, 12)}});
  const auto k = gen::weightedOneOf<Size>({{3, uniform(1, 300 + 4 * k_step)},
                                           {3, uniform(1, 2304)},
                                           {5, near_tiles(4, 9, 9, {-16, -1, 0, 0, 0, 0, 1, 2, 8, 16, 32, 48})},
                                           {1, near_tiles(9, 12, 16, {-16, -1, 0, 0, 0, 1, 16, 64})},
                                           {1, any_magnitude(11, 16)}});
  const auto l = gen::weightedOneOf<Size>(
      {{8, gen::just<Size>(1)}, {8, uniform(2, 4)}, {2, uniform(5, 9)}, {1, any_magnitude(3, 7)}});
  auto shapes = gen::apply(
      [dimensions](Size rows, Size columns, Size batches) { return dimensions.snap({rows, columns, batches}); }, m, k,
      l);
  if (dimensions.n.most == 1) return shapes;
  const auto n = gen::weightedOneOf<Size>({{4, uniform(1, 4 * dimensions.n.multiple)},
                                           {4, uniform(1, std::min<Size>(dimensions.n.most, 20))},
                                           {2, near_tiles(2, 5, 3, {-1, 0, 0, 1})}});
  return gen::apply([dimensions](Shape shape, Size tokens) { return shape.n = tokens, dimensions.snap(shape); }, shapes,
                    n);
}

// Halving keeps more of the mixture than drawing again would.
Shape halved_to_fit(Shape shape, const Dimensions& all, Size most_elements, bool k_first) {
  for (const Dimension& dimension : {k_first ? all.k : all.m, all.l, k_first ? all.m : all.k, all.n}) {
    Size& size = shape.*dimension.size;
    while (shape.terms() > most_elements && size > dimension.least) size = dimension.at_or_below(size / 2);
  }
  return shape;
}

rc::Gen<std::uint64_t> seeds() { return gen::arbitrary<std::uint64_t>(); }

rc::Gen<ValueRecipe> value_recipes(const Contract& contract) {
  const std::span all = patterns_for(contract.formats());
  const auto patterns =
      gen::oneOf(gen::elementOf(kCommonPatterns), gen::elementOf(std::vector(all.begin(), all.end())));
  const auto one = gen::just(AlphaKind::kOne);
  const auto alphas =
      contract.alpha ? gen::weightedOneOf<AlphaKind>({{1, one}, {2, gen::elementOf(kAlphaMixture)}}) : one;
  return gen::map(gen::construct<ValueRecipe>(patterns, alphas, gen::elementOf(contract.outputs), seeds()),
                  [](ValueRecipe values) {
                    if (values.pattern == Pattern::kComb) values.alpha = without_rounding(values.alpha);
                    return values;
                  });
}

// Half of the time, one value from `common` serves all tensors.
template <std::size_t kTensors, typename Value>
rc::Gen<std::array<Value, kTensors>> alike_or_apart(const rc::Gen<Value>& common, const rc::Gen<Value>& apart) {
  const auto repeat = [](Value value) {
    std::array<Value, kTensors> values{};
    values.fill(value);
    return values;
  };
  return gen::oneOf(gen::map(common, repeat), gen::container<std::array<Value, kTensors>>(apart));
}

// What can be chosen of a placement before the shape is known. The seed gives the style's gaps, steps and orders.
struct PlacementChoices {
  Styling styling;
  std::array<Tiling, kScaleRoles.size()> tilings;
  std::array<Guard, kRoles.size()> guards;
  std::array<Poison, kInputRoles.size()> poisons;
  std::uint64_t seed;
};

rc::Gen<PlacementChoices> placement_choices(const Contract& contract) {
  const auto tilings = gen::elementOf(contract.tilings_of(Role::kSfa));
  const auto often_plainest =
      gen::weightedOneOf<Tiling>({{1, gen::just(contract.tilings_of(Role::kSfa).front())}, {2, tilings}});
  const auto guards = gen::weightedElement<Guard>({{1, Guard::kBefore}, {3, Guard::kAfter}});
  const auto poisons = gen::elementOf(kPoisonMixture);
  return gen::construct<PlacementChoices>(
      gen::construct<Styling>(gen::elementOf(kStyleMixture), gen::elementOf(kRoles), gen::elementOf(kVectorWidths)),
      alike_or_apart<kScaleRoles.size()>(often_plainest, tilings),
      gen::container<std::array<Guard, kRoles.size()>>(guards), alike_or_apart<kInputRoles.size()>(poisons, poisons),
      seeds());
}

Placement place(const PlacementChoices& choices, const Shape& shape, const Contract& contract) {
  Rng rng(choices.seed);
  Placement placement = plain_placement(contract);
  draw_poisons(placement, contract, rng);  // For the outputs and shared memory.
  for (std::size_t i = 0; i < kInputRoles.size(); ++i) placement[kInputRoles[i]].poison = choices.poisons[i];
  for (std::size_t i = 0; i < kScaleRoles.size(); ++i) placement[kScaleRoles[i]].tiling = choices.tilings[i];
  if (contract.tilings_of(Role::kSfb) != contract.tilings_of(Role::kSfa))
    placement[Role::kSfb].tiling = rng.pick(contract.tilings_of(Role::kSfb));
  for (const Role role : kRoles) {
    placement[role].guard = choices.guards[index_of(role)];
    give_style(choices.styling, role, placement[role], shape, contract, rng);
  }
  return placement;
}

rc::Gen<Launch> launches(const Contract& contract) {
  if (!has_streams(contract)) return gen::just(Launch::kDefaultStream);
  return gen::weightedElement<Launch>({{1, Launch::kDefaultStream}, {3, Launch::kOwnStream}});
}

// The generator refers to `contract`.
rc::Gen<std::vector<Recipe>> recipes_on_one_shape(const Contract& contract, Size most_elements, int count) {
  using Settings = std::tuple<ValueRecipe, PlacementChoices, Launch>;
  const Dimensions dimensions(contract);
  const auto assemble = [=, &contract](const Shape& drawn, bool k_first, const std::vector<Settings>& all_settings) {
    const Shape shape = halved_to_fit(drawn, dimensions, most_elements, k_first);
    std::vector<Recipe> recipes;
    recipes.reserve(all_settings.size());
    for (const auto& [values, choices, launch] : all_settings) {
      recipes.push_back({shape, values, place(choices, shape, contract), launch});
      recipes.back().values.formats = contract.formats();
    }
    return recipes;
  };
  const auto settings = gen::tuple(value_recipes(contract), placement_choices(contract), launches(contract));
  return gen::apply(assemble, allowed_shapes(dimensions), gen::element(true, false, false),
                    gen::container<std::vector<Settings>>(count, settings));
}

}  // namespace

std::vector<Shape> random_shapes(const Contract& contract, Size count, Size most_elements, std::uint64_t seed) {
  const Dimensions dimensions(contract);
  const rc::Gen<Shape> generator = allowed_shapes(dimensions);
  rc::Random random({seed, 0, 0, 0});
  std::vector<Shape> shapes(count);
  for (Size i = 0; i < count; ++i)
    shapes[i] =
        halved_to_fit(generator(random.split(), rc::kNominalSize).value(), dimensions, most_elements, i % 3 == 0);
  return shapes;
}

std::vector<Recipe> random_recipes(const Contract& contract, Size count, Size most_elements, std::uint64_t seed,
                                   int cases_per_shape) {
  const rc::Gen<std::vector<Recipe>> generator = recipes_on_one_shape(contract, most_elements, cases_per_shape);
  rc::Random random({seed, 0, 0, 0});
  std::vector<Recipe> recipes;
  for (Size i = 0; i < count / cases_per_shape; ++i)
    std::ranges::move(generator(random.split(), rc::kNominalSize).value(), std::back_inserter(recipes));
  return recipes;
}

}  // namespace fp4check
