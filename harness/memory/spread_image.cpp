#include "harness/memory/spread_image.hpp"

#include <algorithm>

namespace fp4check {
namespace {

// Calls visit(row, batch, its row in the whole tensor, its batch there).
template <typename Visit>
void for_each_telling_row(const Spread& spread, Role role, const Visit& visit) {
  const std::vector<std::int64_t>& rows = is_vector(role) ? spread.tokens : spread.rows;
  for (std::int64_t batch = 0; batch < std::ssize(spread.batches); ++batch) {
    for (std::int64_t row = 0; row < std::ssize(rows); ++row) visit(row, batch, rows[row], spread.batches[batch]);
  }
}

// E8M0 has no zero, and its byte 0 lies outside most contracts. Where tiles must be padded with it, it is inside.
std::uint8_t background_of(const Call& call, const TensorImage& tensor) {
  if (!is_scale(tensor.role) || &type_of(tensor.role, call.problem.formats()) != &kE8m0) return 0;
  const bool pads_with_zeros = tensor.layout.tiling != Tiling::kLinear && !call.placement.poisons(Padding::kTileSlots);
  return pads_with_zeros ? 0 : kE8m0.one();
}

}  // namespace

std::vector<std::int64_t> output_offsets(const Spread& spread, const TensorImage& c) {
  const Shape own = spread.own_shape();
  std::vector<std::int64_t> offsets(own.outputs());
  for (std::int64_t i = 0; i < own.outputs(); ++i)
    offsets[i] = spread.shape.index_of(spread.place_of(own.output_at(i))) * c.extents.element_bytes;
  return offsets;
}

void keep_telling_segments(const Call& call, TensorImage& tensor, std::int64_t start) {
  const std::int64_t columns = tensor.extents.columns, bytes = tensor.extents.element_bytes;
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  if (tensor.role == Role::kC) {
    for (const std::int64_t offset : output_offsets(*call.spread, tensor)) ranges.emplace_back(offset, offset + bytes);
  } else {
    for_each_telling_row(*call.spread, tensor.role, [&](auto, auto, std::int64_t row, std::int64_t batch) {
      ranges.emplace_back(tensor.layout.offset(row, 0, batch, columns),
                          tensor.layout.offset(row, columns - 1, batch, columns) + bytes);
    });
  }
  std::ranges::sort(ranges);

  tensor.background = background_of(call, tensor);
  tensor.segments.clear();
  for (const auto& [first, end] : ranges) {
    Segment* last = tensor.segments.empty() ? nullptr : &tensor.segments.back();
    if (last != nullptr && first <= last->offset + last->size) {
      last->size = std::max(last->size, end - last->offset);
    } else {
      tensor.segments.push_back({first, last == nullptr ? start : tensor.end(), end - first});
    }
  }
}

void write_telling_rows(const Call& call, const TensorImage& tensor, std::uint8_t* image_bytes) {
  std::fill(image_bytes + tensor.begin(), image_bytes + tensor.end(), *tensor.background);
  const CodeMatrix& matrix = matrix_of(call.problem, tensor.role);
  const Layout& layout = tensor.layout;
  const std::int64_t columns = tensor.extents.columns;
  const std::int64_t run = layout.tiling == Tiling::kLinear ? columns : kTileColumns;
  const auto write = [&](std::int64_t own_row, std::int64_t own_batch, std::int64_t row, std::int64_t batch) {
    const std::int64_t first = layout.offset(row, 0, batch, columns);
    std::uint8_t* to = image_bytes + tensor.position_at(first);
    for (std::int64_t column = 0; column < columns; column += run) {
      std::copy_n(matrix.row(own_row, own_batch) + column,
                  std::min(run, columns - column) * tensor.extents.element_bytes,
                  to + (layout.offset(row, column, batch, columns) - first));
    }
  };
  for_each_telling_row(*call.spread, tensor.role, write);
}

}  // namespace fp4check
