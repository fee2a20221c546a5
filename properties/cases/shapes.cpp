#include "properties/cases/shapes.hpp"

#include <rapidcheck.h>

#include <set>

namespace fp4check {
namespace {

using Size = std::int64_t;

// inRange would shrink its range with the test size, and seldom reach the end.
rc::Gen<Size> uniform(Size least, Size most) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

rc::Gen<Size> near_tiles(Size least_bits, Size most_bits, Size most_tiles, const std::vector<Size>& distances) {
  return rc::gen::apply([](Size bits, Size tiles, Size distance) { return (tiles << bits) + distance; },
                        uniform(least_bits, most_bits), uniform(1, most_tiles), rc::gen::elementOf(distances));
}

rc::Gen<Size> any_magnitude(Size least_bits, Size most_bits) {
  return rc::gen::mapcat(uniform(least_bits, most_bits - 1),
                         [](Size bits) { return uniform(Size{1} << bits, Size{2} << bits); });
}

// The short ranges grow with the multiples, or they would all snap to one size.
rc::Gen<Shape> shape_generator(const Dimensions& dimensions) {
  const Size m_step = dimensions.m.multiple;
  const Size k_step = dimensions.k.multiple;
  const auto m = rc::gen::weightedOneOf<Size>({{5, uniform(1, 4 + 3 * m_step)},
                                               {4, uniform(1, 40)},
                                               {3, near_tiles(2, 7, 3, {-1, 0, 0, 0, 1, 2})},
                                               {1, any_magnitude(5, 12)}});
  const auto k = rc::gen::weightedOneOf<Size>({{3, uniform(1, 300 + 4 * k_step)},
                                               {3, uniform(1, 2304)},
                                               {5, near_tiles(4, 9, 9, {-16, -1, 0, 0, 0, 0, 1, 2, 8, 16, 32, 48})},
                                               {1, near_tiles(9, 12, 16, {-16, -1, 0, 0, 0, 1, 16, 64})},
                                               {1, any_magnitude(11, 16)}});
  const auto l = rc::gen::weightedOneOf<Size>(
      {{8, rc::gen::just<Size>(1)}, {8, uniform(2, 4)}, {2, uniform(5, 9)}, {1, any_magnitude(3, 7)}});
  return rc::gen::apply(
      [dimensions](Size rows, Size columns, Size batches) { return dimensions.snap({rows, columns, batches}); }, m, k,
      l);
}

}  // namespace

std::vector<Size> Dimension::around(const std::vector<Size>& values) const {
  std::set<Size> sizes;
  for (const Size value : values) sizes.insert({at_or_below(value), at_or_above(value)});
  return {sizes.begin(), sizes.end()};
}

Dimensions::Dimensions(const Contract& contract)
    : m{'M', &Shape::m, contract.m_multiple, contract.max_m},
      k{'K', &Shape::k, contract.k_multiple, contract.max_k},
      l{'L', &Shape::l, 1, contract.max_l} {}

std::vector<Size> every(Size step, Size first, Size last) {
  std::vector<Size> sizes;
  for (Size size = first; size <= last; size += step) sizes.push_back(size);
  return sizes;
}

std::vector<Size> tile_edges(Size first, Size last, Size distance) {
  std::vector<Size> sizes;
  for (const Size odd : {1, 3, 5, 7}) {
    for (Size tile = odd; tile <= last; tile *= 2) {
      if (tile >= first) sizes.insert(sizes.end(), {tile - distance, tile, tile + distance});
    }
  }
  return sizes;
}

std::vector<Shape> neighbours(const Shape& shape, const Contract& contract) {
  const Dimensions dimensions(contract);
  std::vector<Shape> shapes;
  const auto add = [&](const Dimension& dimension, Size size) {
    Shape other = shape;
    other.*dimension.size = size < shape.*dimension.size ? dimension.at_or_below(size) : dimension.at_or_above(size);
    if (other != shape && contract.allows(other) && within_limits(other, contract.b_rows) && !contains(shapes, other)) {
      shapes.push_back(other);
    }
  };
  for (const Size direction : {1, -1}) {
    for (const Dimension& dimension : {dimensions.l, dimensions.k, dimensions.m})
      add(dimension, shape.*dimension.size + direction);
  }
  for (const Dimension& dimension : {dimensions.l, dimensions.k, dimensions.m}) {
    add(dimension, 1);
    add(dimension, shape.*dimension.size / 2);
  }
  add(dimensions.k, shape.k + 256);
  add(dimensions.m, shape.m + 128);
  return shapes;
}

std::vector<Shape> random_shapes(const Contract& contract, Size count, Size most_elements, std::uint64_t seed) {
  const Dimensions dimensions(contract);
  const rc::Gen<Shape> generator = shape_generator(dimensions);
  rc::Random random({seed, 0, 0, 0});
  std::vector<Shape> shapes;
  for (Size i = 0; i < count; ++i) {
    Shape shape = generator(random.split(), rc::kNominalSize).value();
    // Halving keeps more of the mixture than drawing again would. Which axis gives way first takes turns.
    for (const Dimension& dimension : i % 3 == 0 ? std::array{dimensions.k, dimensions.l, dimensions.m}
                                                 : std::array{dimensions.m, dimensions.l, dimensions.k}) {
      Size& size = shape.*dimension.size;
      while (shape.elements() > most_elements && size > dimension.multiple) size = dimension.at_or_below(size / 2);
    }
    shapes.push_back(shape);
  }
  return shapes;
}

}  // namespace fp4check
