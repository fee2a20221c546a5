#include "reference/code_matrix.hpp"

#include <cstring>

namespace fp4check {

CodeMatrix::CodeMatrix(const ElementType& element, std::int64_t row_count, std::int64_t row_length,
                       std::int64_t batch_count, Code code)
    : type(&element),
      rows(row_count),
      length(row_length),
      batches(batch_count),
      row_bytes(ceil_div(length, codes_per_byte())),
      bytes(rows * row_bytes * batches, repeated(element, code)) {
  if (code != 0) clear_spare_places();
}

void CodeMatrix::fill(Code code) {
  std::ranges::fill(bytes, repeated(*type, code));
  clear_spare_places();
}

void CodeMatrix::fill_columns(std::int64_t first, std::int64_t last, Code code) {
  for (std::int64_t i = 0; i < rows * batches; ++i) codes(i, 0).fill(first, last, code);
}

void CodeMatrix::copy_first_row() {
  for (std::int64_t i = 1; i < rows * batches; ++i) std::copy_n(row(0, 0), row_bytes, row(i, 0));
}

void CodeMatrix::clear_spare_places() {
  if (length % codes_per_byte() != 0) set_column(length, 0);
}

std::vector<Code> CodeMatrix::distinct_codes() const {
  std::array<bool, 256> has_byte{};
  for (const std::uint8_t byte : bytes) has_byte[byte] = true;
  std::array<bool, 256> has_code{};
  for (int bits = 0; bits < 256; ++bits) {
    const auto byte = static_cast<std::uint8_t>(bits);
    for (std::int64_t j = 0; has_byte[byte] && j < codes_per_byte(); ++j)
      has_code[ConstCodeRow(*type, &byte)[j]] = true;
  }
  std::vector<Code> found;
  for (int code = 0; code < 256; ++code) {
    if (has_code[code]) found.push_back(code);
  }
  return found;
}

CodeMap::CodeMap(const ElementType& type, const std::function<int(int)>& rule) {
  for (int code = 0; code < type.code_count(); ++code) bytes_[code] = rule(code);
  if (type.bits() == 8) return;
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
  for (std::uint8_t& byte : matrix.bytes) byte = bytes_[byte];
  matrix.clear_spare_places();
}

// A large case that has been shrunk is mostly one byte over and over, so a stretch like the one before is skipped.
bool CodeMap::would_change(const CodeMatrix& matrix) const {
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
