#include "reference/fast/operand_row.hpp"

#include <cmath>
#include <cstring>

namespace fp4check {
namespace {

constexpr int kE4m3Powers = kE4m3.largest_exponent() - kE4m3.least_exponent() + 1;

// The code of 2^step times E4M3's least number. A table would keep the loop over a row from being vectorised.
constexpr std::uint8_t e4m3_power(std::uint8_t step) {
  return static_cast<std::uint8_t>(step >= 3 ? 8 * (step - 2) : std::max(1, 2 * step));
}
static_assert(e4m3_power(0) == 1 && e4m3_power(kE4m3Powers - 1) == kE4m3.power_of_two(kE4m3.largest_exponent()));

std::pair<std::uint8_t, std::uint8_t> range_of(std::span<const std::uint8_t> codes) {
  std::uint8_t least = UINT8_MAX, most = 0;
  for (const std::uint8_t code : codes) least = std::min(least, code), most = std::max(most, code);
  return {least, most};
}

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
  has_integers_ = has_non_zeros_ = false;
}

std::optional<ShiftedRow> OperandRow::as_nvfp4() {
  if (&format_ == &kNvfp4) return ShiftedRow{bytes_};
  if (&format_ != &kMxfp4) return std::nullopt;
  const std::span scales(bytes_.scales, kMxfp4.blocks(k_));
  const auto [least, most] = range_of(scales);
  if (kE8m0.is_nan(most) || most - least >= kE4m3Powers) return std::nullopt;
  nvfp4_scales_.resize(scales.size());
  std::uint16_t* pairs = nvfp4_scales_.data();
  for (std::size_t s = 0; s < scales.size(); ++s) pairs[s] = e4m3_power(scales[s] - least) * 0x0101;
  return ShiftedRow{{bytes_.values, reinterpret_cast<const std::uint8_t*>(pairs)},
                    kE8m0.step_exponent(least) - kE4m3.least_exponent()};
}

const IntegerRow* OperandRow::as_mxfp8() {
  if (&format_ != &kMxfp8) return nullptr;
  if (std::exchange(has_integers_, true)) return &integers_;
  integers_.units.resize(kMxfp8.blocks(k_));
  integers_.scales = std::span(bytes_.scales, kMxfp8.blocks(k_));
  std::tie(integers_.least_scale, integers_.largest_scale) = range_of(integers_.scales);
  integers_.has_nan =
      kE8m0.is_nan(integers_.largest_scale) || !decode_e4m3(std::span(bytes_.values, k_), integers_.units.data());
  return &integers_;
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
