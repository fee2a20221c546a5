#include "reference/fast/operand_row.hpp"

#include <cmath>
#include <cstring>

namespace fp4check {
namespace {

// E4M3's powers of two, from the least on.
constexpr auto kE4m3Powers = [] {
  std::array<std::uint8_t, kE4m3.largest_exponent() - kE4m3.least_exponent() + 1> codes{};
  for (int i = 0; i < std::ssize(codes); ++i) codes[i] = kE4m3.power_of_two(kE4m3.least_exponent() + i);
  return codes;
}();

bool is_all_zero(std::span<const std::uint8_t> bytes) {
  std::uint64_t any = 0;
  for (; bytes.size() >= sizeof any && any == 0; bytes = bytes.subspan(sizeof any))
    std::memcpy(&any, bytes.data(), sizeof any);
  return any == 0 && std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == 0; });
}

}  // namespace

RowGatherer::RowGatherer(const TensorView& tensor, std::int64_t columns, std::int64_t column_bytes)
    : tensor_(tensor), columns_(columns), column_bytes_(column_bytes) {
  const Layout& layout = tensor.layout;
  const bool consecutive = layout.tiling == Tiling::kLinear ? layout.col_stride == column_bytes || columns == 1  //
                                                            : columns <= kTileColumns;
  if (!consecutive) scratch_.resize(columns * column_bytes);
}

const std::uint8_t* RowGatherer::row(std::int64_t i, std::int64_t batch) {
  const Layout& layout = tensor_.layout;
  const std::uint8_t* first = tensor_.data + layout.offset(i, 0, batch, columns_);
  if (scratch_.empty()) return first;
  std::uint8_t* to = scratch_.data();
  const std::int64_t columns = columns_, stride = layout.col_stride, bytes = column_bytes_;
  if (layout.tiling == Tiling::kLinear) {
    for (std::int64_t byte = 0; byte < bytes; ++byte) {
      for (std::int64_t j = 0; j < columns; ++j) to[j * bytes + byte] = first[j * stride + byte];
    }
    return to;
  }
  const std::int64_t height = tile_rows(layout.tiling);
  const std::int64_t whole = columns / kTileColumns * kTileColumns;
  for (std::int64_t j = 0; j < whole; j += kTileColumns) std::memcpy(to + j, first + j * height, kTileColumns);
  for (std::int64_t j = whole; j < columns; ++j) to[j] = first[whole * height + j - whole];
  return to;
}

OperandRow::OperandRow(const Format& format, const TensorView& values, const TensorView& scales, std::int64_t k)
    : format_(format),
      k_(k),
      values_(values, format.columns(k), format.value.column_bytes()),
      scales_(scales, format.blocks(k), 1) {}

void OperandRow::load(std::int64_t i, std::int64_t batch) {
  bytes_ = {values_.row(i, batch), format_.has_scales ? scales_.row(i, batch) : nullptr};
  has_non_zeros_ = false;
}

std::optional<ShiftedRow> OperandRow::as_nvfp4() {
  if (&format_ == &kNvfp4) return ShiftedRow{bytes_};
  if (&format_ != &kMxfp4) return std::nullopt;
  const std::span scales(bytes_.scales, kMxfp4.blocks(k_));
  std::uint8_t least = scales.front(), most = least;
  for (const std::uint8_t scale : scales) least = std::min(least, scale), most = std::max(most, scale);
  if (kE8m0.is_nan(most) || most - least >= std::ssize(kE4m3Powers)) return std::nullopt;
  nvfp4_scales_.resize(2 * scales.size());
  std::uint8_t* halves = nvfp4_scales_.data();
  for (std::size_t s = 0; s < scales.size(); ++s) halves[2 * s] = halves[2 * s + 1] = kE4m3Powers[scales[s] - least];
  return ShiftedRow{{bytes_.values, halves}, kE8m0.step_exponent(least) - kE4m3.least_exponent()};
}

const Elements& OperandRow::non_zeros() {
  if (std::exchange(has_non_zeros_, true)) return non_zeros_;
  columns_.resize(k_);
  numbers_.resize(k_);
  std::int32_t* columns = columns_.data();
  double* numbers = numbers_.data();
  std::size_t count = 0;
  const ConstCodeRow values(format_.value, bytes_.values);
  const std::int64_t block_size = format_.has_scales ? format_.block_size : k_, bits = format_.value.bits();
  for (std::int64_t s = 0, first = 0; first < k_; ++s, first += block_size) {
    const double scale = format_.has_scales ? format_.scale.decode(bytes_.scales[s]) : 1;
    const std::int64_t last = std::min(k_, first + block_size);
    if (!std::isnan(scale) &&
        (scale == 0 || is_all_zero({bytes_.values + first * bits / 8, bytes_.values + (last * bits + 7) / 8})))
      continue;
    for (std::int64_t j = first; j < last; ++j) {  // With no branch on the number, which would often be mispredicted.
      columns[count] = static_cast<std::int32_t>(j);
      numbers[count] = values.number(j) * scale;
      count += numbers[count] != 0 ? 1 : 0;
    }
  }
  return non_zeros_ = {{columns, count}, {numbers, count}};
}

}  // namespace fp4check
