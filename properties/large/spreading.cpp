#include "properties/large/spreading.hpp"

#include <fmt/core.h>

#include <ranges>
#include <set>

#include "properties/cases/recipe.hpp"
#include "properties/cases/resize.hpp"
#include "properties/cases/rng.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

// The first `count` distinct ones of the wishes that lie inside, in ascending order.
std::vector<Size> take(const std::vector<Size>& wishes, Size size, std::size_t count) {
  std::set<Size> places;
  for (const Size place : wishes) {
    if (place >= 0 && place < size && places.size() < count) places.insert(place);
  }
  return {places.begin(), places.end()};
}

// The most telling come first.
std::vector<Size> wishes_along(const Call& call, const Shape& shape, Size Shape::* axis, Size also, Rng& rng) {
  constexpr Size kMostBlocks = 65535;  // Along a grid's y or z.
  const Size size = shape.*axis;
  std::vector<Size> wishes{size - 1, 0, also};
  for (const Boundary& boundary : boundaries_passed(call) | std::views::reverse) {
    const Size last = boundary.last_size_before(call, shape, axis);
    if (last > 0) wishes.insert(wishes.end(), {last + 1, last - 1});
  }
  for (Size rows = 256; rows >= 1; rows /= 2)
    wishes.insert(wishes.end(), {kMostBlocks * rows, (kMostBlocks + 1) * rows});
  wishes.insert(wishes.end(), {size - 2, 1, size / 2, size / 2 - 1});
  for (int i = 0; i < 32; ++i) wishes.push_back(rng.below(size));
  return wishes;
}

}  // namespace

std::pair<Size, Size> Boundary::places_of(const Call& call, const Shape& shape, const Output& output) const {
  const Extents extents = extents_of(role, shape, call.problem.output, call.placement, call.problem.formats());
  if (role == Role::kC) {
    const Size unit = counts_bytes ? extents.element_bytes : 1;
    return {shape.index_of(output) * unit, (shape.index_of(output) + 1) * unit};
  }
  const Size row = output.batch * extents.rows + (is_vector(role) ? output.token : output.row);
  const Size length = counts_bytes ? extents.columns * extents.element_bytes : shape.k;
  return {row * length, (row + 1) * length};
}

bool Boundary::is_passed(const Call& call, const Shape& shape) const {
  return places_of(call, shape, {shape.m - 1, shape.n - 1, shape.l - 1}).second > Size{1} << bits;
}

Size Boundary::last_size_before(const Call& call, Shape shape, Size Shape::* size) const {
  Size below = 0;
  for (Size above = shape.*size + 1; above - below > 1;) {
    shape.*size = (below + above) / 2;
    (is_passed(call, shape) ? above : below) = shape.*size;
  }
  return below;
}

std::string Boundary::describe() const { return fmt::format("2^{} {}", bits, counts_bytes ? "bytes" : "elements"); }

std::vector<Boundary> boundaries_passed(const Call& call) {
  std::vector<Boundary> passed;
  for (const Role role : {Role::kC, Role::kB, Role::kA}) {
    const bool is_packed = role != Role::kC && type_of(role, call.problem.formats()).bits() < 8;
    for (const auto& [bits, is_the_nearer] : {std::pair(31, true), {32, true}, {31, false}, {32, false}}) {
      const Boundary boundary{role, bits, is_the_nearer != is_packed};
      if (boundary.is_passed(call, call.shape())) passed.push_back(boundary);
    }
  }
  return passed;
}

Call spread_over(const Shape& shape, const Call& like, Size work, const Contract& contract,
                 std::optional<Output> also) {
  Call call{Problem({1, 1, 1}, like.problem.formats()), like.placement, like.launch, Spread{shape, {}, {}, {}, work}};
  call.problem.output = like.problem.output;
  const std::uint64_t seed = shape.m * 1'000'003 + shape.k * 1009 + shape.l * 31 + shape.n;
  Rng rng(seed);
  const Output wished = also.value_or(Output());
  const auto places = [&](Size Shape::* axis, Size wish) {
    const bool is_longest = shape.*axis == std::max({shape.m, shape.l, shape.n});
    // A stack is shorter than its rows are many, but it is where the boundaries lie.
    const std::size_t count = is_longest ? 24 : (axis == &Shape::l ? 10 : 4);
    return take(wishes_along(call, shape, axis, wish, rng), shape.*axis, count);
  };
  Spread& spread = *call.spread;
  spread.has_many_sms = like.spread && like.spread->has_many_sms;
  spread.rows = places(&Shape::m, wished.row);
  spread.batches = places(&Shape::l, wished.batch);
  spread.tokens = places(&Shape::n, wished.token);
  for (std::vector<Size>* list : {&spread.tokens, &spread.batches}) {
    const auto is_too_large = [own = &spread] {
      const Shape size = own->own_shape();
      return size.outputs() > Spread::kMostOutputs || std::max(size.m, size.n) * size.l > Spread::kMostRows;
    };
    while (is_too_large() && list->size() > 4) list->erase(list->begin() + 1);
  }
  call.problem =
      make_problem(spread.own_shape(),
                   {Pattern::kComb, AlphaKind::kOne, like.problem.output, seed, like.problem.formats()}, contract);
  call.problem.alpha = like.problem.alpha;
  return call;
}

Call gathered(const Call& spread, const Contract& contract) {
  const Shape& own = spread.problem.shape;
  Shape shape = Dimensions(contract).snap(own);
  shape.k = own.k;
  Selection selection = select_all(shape);
  for (Size& row : selection.rows) row %= own.m;
  for (Size& batch : selection.batches) batch %= own.l;
  for (Size& token : selection.tokens) token %= own.n;
  return {select(spread.problem, selection), spread.placement, spread.launch};
}

Dimension longest_axis(const Shape& shape, const Contract& contract) {
  const Dimensions dimensions(contract);
  return std::ranges::max({dimensions.m, dimensions.l, dimensions.n}, {},
                          [&shape](const Dimension& axis) { return shape.*axis.size / axis.multiple; });
}

}  // namespace fp4check
