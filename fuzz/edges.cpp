// Searches for the sizes at which a user's code changes from one kernel to another.
#include "fuzz/dispatch.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check::fuzz {
namespace {

std::optional<Edge> find_edge(const Side& start, const Dimension& dimension, std::int64_t direction,
                              const LaunchProbe& probe) {
  const auto size_of = [&dimension](const Side& side) { return side.shape.*dimension.size; };
  Side near = start;
  std::optional<Side> far;
  // Strides grow until the kernels change, and then the gap is halved.
  for (std::int64_t stride = dimension.multiple;; stride *= 4) {
    Shape shape = start.shape;
    std::int64_t& size = shape.*dimension.size;
    size = far ? dimension.at_or_below((size_of(near) + size_of(*far)) / 2)
               : dimension.at_or_above(size_of(near) + direction * stride);
    if (size == size_of(near) || (far && size == size_of(*far))) break;
    std::optional<std::vector<std::string>> kernels = probe(shape);
    if (!kernels) return std::nullopt;
    if (*kernels == start.kernels) {
      near.shape = shape;
    } else {
      far = {shape, std::move(*kernels)};
    }
    if (far) stride = 0;
  }
  if (!far) return std::nullopt;
  return direction > 0 ? Edge{near, *far} : Edge{*far, near};
}

}  // namespace

std::vector<Edge> find_edges(const Side& start, const Contract& contract, const LaunchProbe& probe) {
  const Dimensions dimensions(contract);
  std::vector<Edge> edges;
  for (const Dimension& dimension : {dimensions.m, dimensions.k, dimensions.l, dimensions.n}) {
    for (const std::int64_t direction : {-1, 1}) {
      if (const std::optional<Edge> edge = find_edge(start, dimension, direction, probe)) edges.push_back(*edge);
    }
  }
  return edges;
}

}  // namespace fp4check::fuzz
