#include "studies/scale_fitting.hpp"

namespace fp4check {
namespace {

// Its scale then changes no answer. MX quantisers give it 2^-127, which few contracts allow.
bool is_zero_block(const Operand& operand, std::int64_t i, std::int64_t block) {
  const Format& format = *operand.format;
  const std::uint8_t* row = operand.values.row(i, 0);
  const Code signs = repeated(format.value, format.value.sign_bit());
  return operand.scales.codes(i, 0).number(block) == 0 ||
         std::all_of(row + block * format.block_bytes(),
                     row + std::min((block + 1) * format.block_bytes(), operand.values.row_bytes),
                     [signs](Code byte) { return (byte & ~signs) == 0; });
}

void multiply_block(Operand& operand, std::int64_t i, std::int64_t block, double factor) {
  const CodeRow row = operand.values.codes(i, 0);
  const std::int64_t size = operand.format->block_size;
  for (std::int64_t j = block * size; j < std::min((block + 1) * size, operand.values.length); ++j)
    row.set_number(j, row.number(j) * factor);
}

}  // namespace

int halvings_to_fit(double value, double most) {
  return value > most ? static_cast<int>(std::ceil(std::log2(value / most))) : 0;
}

ScaleFitter::ScaleFitter(Operand& operand, const Contract& contract) : operand_(operand), contract_(contract) {
  const Format& format = *operand.format;
  if (!format.has_scales) {
    for (std::int64_t j = 0; j < operand.values.places(); ++j)
      largest_element_ = std::max(largest_element_, std::abs(operand.values.codes(0, 0).number(j)));
    return;
  }
  double largest = 0;
  for (std::int64_t i = 0; i < operand.scales.rows; ++i) {
    const CodeRow scales = operand.scales.codes(i, 0);
    for (std::int64_t s = 0; s < operand.scales.length; ++s) {
      const double scale = scales.number(s);
      if ((scale >= least_ && scale <= largest) || is_zero_block(operand, i, s)) continue;
      least_ = std::min(least_, scale);
      largest = std::max(largest, scale);
    }
  }
  if (largest == 0) return;
  largest_element_ = largest * format.value.decode(format.value.largest());
  floor_ = format.scale.decode(contract.least_scale(format.scale));
  const double ceiling = format.scale.decode(contract.largest_scale(format.scale));
  shift_ = std::min(halvings_to_fit(floor_, least_), std::ilogb(ceiling / largest));
}

Rescaling ScaleFitter::apply() {
  const Format& format = *operand_.format;
  const ElementType& type = format.scale;
  Rescaling counts;
  if (!format.has_scales) {
    if (shift_ != 0)
      map_codes(operand_.values,
                [&](Code code) { return format.value.encode(std::ldexp(format.value.decode(code), shift_)); });
    return counts;
  }
  const auto is_allowed = [&](Code code) { return contract_.allows_scale(type, code); };
  if (shift_ == 0 && std::ranges::all_of(operand_.scales.distinct_codes(), is_allowed)) return counts;
  const Code least = contract_.least_scale(type), largest = contract_.largest_scale(type);
  const double factor = two_to(shift_);
  for (std::int64_t i = 0; i < operand_.scales.rows; ++i) {
    const CodeRow scales = operand_.scales.codes(i, 0);
    for (std::int64_t s = 0; s < operand_.scales.length; ++s) {
      const double wanted = scales.number(s) * factor;
      if (wanted == 0) continue;
      scales.set(s, std::min(std::max(type.encode(wanted), least), largest));
      if (is_zero_block(operand_, i, s)) continue;
      ++counts.blocks;
      if (scales.number(s) == wanted) continue;
      multiply_block(operand_, i, s, wanted / scales.number(s));
      ++counts.requantised;
      if (wanted < floor_) ++counts.too_small;
    }
  }
  return counts;
}

}  // namespace fp4check
