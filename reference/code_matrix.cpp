#include "reference/code_matrix.hpp"

#include <cstring>
#include <ranges>

namespace fp4check {

CodeMatrix::CodeMatrix(const ElementType& element, std::int64_t row_count, std::int64_t row_length,
                       std::int64_t batch_count, Code code)
    : type(&element),
      rows(row_count),
      length(row_length),
      batches(batch_count),
      row_bytes(ceil_div(length * element.bits(), 8)),
      bytes(rows * row_bytes * batches) {
  if (code != 0) fill(code);
}

void CodeMatrix::fill(Code code) {
  codes(0, 0).fill(0, places(), code);
  clear_spare_places();
}

void CodeMatrix::fill_columns(std::int64_t first, std::int64_t last, Code code) {
  for (std::int64_t i = 0; i < rows * batches; ++i) codes(i, 0).fill(first, last, code);
}

void CodeMatrix::copy_first_row() {
  for (std::int64_t i = 1; i < rows * batches; ++i) std::copy_n(row(0, 0), row_bytes, row(i, 0));
}

void CodeMatrix::clear_spare_places() {
  if (length % codes_per_column() != 0) set_column(length, 0);
}

std::vector<Code> CodeMatrix::distinct_codes() const {
  std::array<bool, 256> has_byte{};
  for (const std::uint8_t byte : bytes) has_byte[byte] = true;
  std::array<bool, 256> has_code{};
  for (int byte = 0; byte < 256; ++byte) {
    if (has_byte[byte] && type->bits() == 4) has_code[byte & 15] = has_code[byte >> 4] = true;
    if (has_byte[byte] && type->bits() == 8) has_code[byte] = true;
  }
  std::vector<Code> found;
  for (int code = 0; code < 256; ++code) {
    if (has_code[code]) found.push_back(code);
  }
  return found;
}

CodeMap::CodeMap(const ElementType& type, const Rule& rule) : wide_rule_(type.is_wide() ? rule : nullptr) {
  for (int code = 0; code < type.code_count(); ++code) bytes_[code] = rule(code);
  if (type.bits() != 4) return;
  const auto of_code = bytes_;
  for (int byte = 0; byte < 256; ++byte) bytes_[byte] = of_code[byte & 15] | of_code[byte >> 4] << 4;
}

CodeMap CodeMap::of_neighbours(const ElementType& type, const std::function<void(std::span<Code>)>& rule) {
  CodeMap map;
  std::vector<Code> codes(8 / type.bits());
  for (int byte = 0; byte < 256; ++byte) {
    const CodeRow row(type, &(map.bytes_[byte] = byte));
    for (std::int64_t j = 0; j < std::ssize(codes); ++j) codes[j] = row[j];
    rule(codes);
    for (std::int64_t j = 0; j < std::ssize(codes); ++j) row.set(j, codes[j]);
  }
  return map;
}

void CodeMap::apply(CodeMatrix& matrix) const {
  if (wide_rule_) {
    const CodeRow all = matrix.codes(0, 0);
    for (std::int64_t j = 0, end = matrix.places(); j < end; ++j) all.set(j, wide_rule_(all[j]));
    return;
  }
  for (std::uint8_t& byte : matrix.bytes) byte = bytes_[byte];
  matrix.clear_spare_places();
}

// A large case that has been shrunk is mostly one byte over and over, so a stretch like the one before is skipped.
bool CodeMap::would_change(const CodeMatrix& matrix) const {
  if (wide_rule_) {
    const ConstCodeRow all = matrix.codes(0, 0);
    return std::ranges::any_of(std::views::iota(std::int64_t{0}, matrix.places()),
                               [&](std::int64_t j) { return wide_rule_(all[j]) != all[j]; });
  }
  constexpr std::size_t kStretch = 256;
  const std::span<const std::uint8_t> bytes = matrix.bytes;
  for (std::size_t start = 0; start < bytes.size(); start += kStretch) {
    const auto stretch = bytes.subspan(start, std::min(kStretch, bytes.size() - start));
    const bool is_repeat = start > 0 && std::memcmp(stretch.data(), stretch.data() - kStretch, stretch.size()) == 0;
    if (!is_repeat && std::ranges::any_of(stretch, [this](std::uint8_t byte) { return bytes_[byte] != byte; }))
      return true;
  }
  return false;
}

}  // namespace fp4check
