#include "properties/cases/shapes.hpp"

#include <ranges>
#include <set>

namespace fp4check {
namespace {

using Size = std::int64_t;

}  // namespace

std::vector<Size> Dimension::around(const std::vector<Size>& values) const {
  std::set<Size> sizes;
  for (const Size value : values) sizes.insert({at_or_below(value), at_or_above(value)});
  return {sizes.begin(), sizes.end()};
}

Dimensions::Dimensions(const Contract& contract)
    : m{contract.m_sizes(), 'M', &Shape::m},
      k{contract.k_sizes(), 'K', &Shape::k},
      l{contract.l_sizes(), 'L', &Shape::l},
      n{contract.n_sizes(), 'N', &Shape::n} {}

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
    for (const Dimension& dimension : {dimensions.n, dimensions.l, dimensions.k, dimensions.m})
      add(dimension, shape.*dimension.size + direction);
  }
  for (const Dimension& dimension : {dimensions.n, dimensions.l, dimensions.k, dimensions.m}) {
    add(dimension, 1);
    add(dimension, shape.*dimension.size / 2);
  }
  add(dimensions.k, shape.k + 256);  // One more pipeline stage.
  add(dimensions.m, shape.m + 128);  // One more tile.
  return shapes;
}

std::vector<Shape> large_neighbours(const Contract& contract, Size most_terms) {
  constexpr std::size_t kNearest = 3;
  std::vector<Shape> shapes;
  for (const Shape& listed : contract.shapes) {
    const std::vector<Shape> all = neighbours(listed, contract);
    std::ranges::copy_if(all | std::views::take(kNearest), std::back_inserter(shapes),
                         [&](const Shape& shape) { return shape.terms() > most_terms; });
  }
  std::ranges::sort(shapes, std::greater(), [](const Shape& shape) { return std::pair(shape.terms(), shape); });
  return shapes;
}

}  // namespace fp4check
