// Codes by their indices. Only this knows how they are packed: in a shared byte, the first lies in the low bits.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "reference/formats/format.hpp"

namespace fp4check {

static_assert(std::endian::native == std::endian::little, "A wide code is stored as the first bytes of its Code");

// One column of a tensor with this code in each of its places.
constexpr Code repeated(const ElementType& type, Code code) { return type.bits() == 4 ? code * 0x11 : code; }

// A run of codes in memory that it does not own. Ranges include `first` and exclude `last`.
template <typename Byte>
class BasicCodeRow {
 public:
  BasicCodeRow(const ElementType& type, Byte* bytes) : type_(&type), bytes_(bytes), bits_(type.bits()) {}

  [[gnu::always_inline]] Code operator[](std::int64_t j) const {
    if (bits_ == 4) return bytes_[j >> 1] >> (j & 1) * 4 & 15;
    if (bits_ == 8) return bytes_[j];
    if (bits_ == 16) return bytes_[2 * j] | bytes_[2 * j + 1] << 8;
    Code code = 0;
    std::memcpy(&code, bytes_ + 4 * j, sizeof code);
    return code;
  }
  [[gnu::always_inline]] double number(std::int64_t j) const { return type_->decode((*this)[j]); }

  [[gnu::always_inline]] void set(std::int64_t j, Code code) const {
    if (bits_ == 4) {
      bytes_[j >> 1] = (bytes_[j >> 1] & 0xF0 >> (j & 1) * 4) | code << (j & 1) * 4;
    } else if (bits_ == 8) {
      bytes_[j] = code;
    } else if (bits_ == 16) {
      std::memcpy(bytes_ + 2 * j, &code, 2);
    } else {
      std::memcpy(bytes_ + 4 * j, &code, 4);
    }
  }
  void set_number(std::int64_t j, double number) const { set(j, type_->encode(number)); }

  void fill(std::int64_t first, std::int64_t last, Code code) const {
    const auto [begin, end] = whole_bytes(first, last, [&](std::int64_t j) { set(j, code); });
    std::fill(begin, end, repeated(*type_, code));
  }

  // From its start.
  void assign(std::span<const Code> codes) const {
    const auto [begin, end] = whole_bytes(0, std::ssize(codes), [&](std::int64_t j) { set(j, codes[j]); });
    if (bits_ == 8) std::ranges::copy(codes, begin);
    for (std::int64_t at = 0; bits_ == 4 && at < end - begin; ++at) begin[at] = codes[2 * at] | codes[2 * at + 1] << 4;
  }

  void negate(std::int64_t first, std::int64_t last) const {
    const auto [begin, end] = whole_bytes(first, last, [&](std::int64_t j) { set(j, type_->negated((*this)[j])); });
    std::transform(begin, end, begin,
                   [signs = repeated(*type_, type_->sign_bit())](Code byte) { return byte ^ signs; });
  }

  // Takes `count` codes from `source`, beginning there at `from` and here at `to`. The two must not overlap.
  template <typename Other>
  void copy(std::int64_t to, const BasicCodeRow<Other>& source, std::int64_t from, std::int64_t count) const {
    const std::int64_t whole = (to | from) * bits_ % 8 == 0 ? count * bits_ / 8 : 0;
    std::copy_n(source.data() + from * bits_ / 8, whole, bytes_ + to * bits_ / 8);
    for (std::int64_t j = whole * 8 / bits_; j < count; ++j) set(to + j, source[from + j]);
  }

  // What is left of a range of whole columns without the columns at both ends that hold only `code`.
  std::pair<std::int64_t, std::int64_t> trimmed(std::int64_t first, std::int64_t last, Code code) const {
    if (bits_ > 8) {
      while (first < last && (*this)[first] == code) ++first;
      while (first < last && (*this)[last - 1] == code) --last;
      return {first, last};
    }
    auto [begin, end] = whole_bytes(first, last, [](std::int64_t) {});
    const Code plain = repeated(*type_, code);
    while (begin < end && *begin == plain) ++begin;
    while (begin < end && end[-1] == plain) --end;
    return {(begin - bytes_) * 8 / bits_, (end - bytes_) * 8 / bits_};
  }

  Byte* data() const { return bytes_; }

 private:
  // The bytes that hold whole codes of the range and no others. `visit` gets the rest of the range.
  template <typename Visit>
  std::pair<Byte*, Byte*> whole_bytes(std::int64_t first, std::int64_t last, Visit visit) const {
    while (bits_ > 8 && first < last) visit(first++);
    if (first >= last) return {bytes_, bytes_};
    if (bits_ == 8) return {bytes_ + first, bytes_ + last};
    if (first % 2 == 1) visit(first++);
    if (last % 2 == 1 && first < last) visit(--last);
    return {bytes_ + first / 2, bytes_ + last / 2};
  }

  const ElementType* type_;
  Byte* bytes_;
  int bits_;
};

using CodeRow = BasicCodeRow<std::uint8_t>;
using ConstCodeRow = BasicCodeRow<const std::uint8_t>;

// Dense, in the order batch, row, column. Each row begins with a byte, so one of odd length may end in a spare place.
// That is no part of the matrix, and is kept zero so that equal matrices compare equal.
struct CodeMatrix {
  const ElementType* type = nullptr;
  std::int64_t rows = 0, length = 0, batches = 0;
  std::int64_t row_bytes = 0;
  std::vector<std::uint8_t> bytes;

  CodeMatrix() = default;
  CodeMatrix(const ElementType& element, std::int64_t row_count, std::int64_t row_length, std::int64_t batch_count,
             Code code = 0);

  std::int64_t codes_per_column() const { return type->bits() == 4 ? 2 : 1; }
  std::int64_t columns() const { return row_bytes / type->column_bytes(); }
  CodeRow codes(std::int64_t i, std::int64_t n) { return {*type, row(i, n)}; }
  ConstCodeRow codes(std::int64_t i, std::int64_t n) const { return {*type, row(i, n)}; }
  // Of all rows together, the spare ones included. codes(0, 0) reaches them all.
  std::int64_t places() const { return std::ssize(bytes) * 8 / type->bits(); }

  // The bytes of a row, for those who store or send it.
  std::uint8_t* row(std::int64_t i, std::int64_t n) { return bytes.data() + (n * rows + i) * row_bytes; }
  const std::uint8_t* row(std::int64_t i, std::int64_t n) const { return bytes.data() + (n * rows + i) * row_bytes; }

  void fill(Code code);
  // In every row and batch, so that a broadcast tensor stays whole.
  void fill_columns(std::int64_t first, std::int64_t last, Code code);
  void set_column(std::int64_t column, Code code) { fill_columns(column, column + 1, code); }
  // Into every other row of every batch.
  void copy_first_row();
  void clear_spare_places();
  // The codes that occur in it, in ascending order. Not for a wide type.
  [[nodiscard]] std::vector<Code> distinct_codes() const;

  friend bool operator==(const CodeMatrix&, const CodeMatrix&) = default;
};

// A rule that turns codes into others, as a table that is quick on a whole matrix unless the type is wide.
class CodeMap {
 public:
  using Rule = std::function<Code(Code code)>;

  CodeMap(const ElementType& type, const Rule& rule);
  // For a rule that edits the codes of one byte together.
  static CodeMap of_neighbours(const ElementType& type, const std::function<void(std::span<Code>)>& rule);

  void apply(CodeMatrix& matrix) const;
  // Spare places count too, so the rule should leave zeros alone.
  [[nodiscard]] bool would_change(const CodeMatrix& matrix) const;

 private:
  CodeMap() = default;

  std::array<std::uint8_t, 256> bytes_{};
  Rule wide_rule_;
};

inline void map_codes(CodeMatrix& matrix, const CodeMap::Rule& rule) { CodeMap(*matrix.type, rule).apply(matrix); }

}  // namespace fp4check
