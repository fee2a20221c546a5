// Codes by their indices. Only this knows how they are packed: in a shared byte, the first lies in the low bits.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "reference/formats/format.hpp"

namespace fp4check {

// One byte with this code in each of its places.
constexpr std::uint8_t repeated(const ElementType& type, Code code) { return type.bits() == 4 ? code * 0x11 : code; }

// A run of codes in memory that it does not own. Ranges include `first` and exclude `last`.
template <typename Byte>
class BasicCodeRow {
 public:
  BasicCodeRow(const ElementType& type, Byte* bytes) : type_(&type), bytes_(bytes), is_packed_(type.bits() == 4) {}

  Code operator[](std::int64_t j) const { return is_packed_ ? bytes_[j >> 1] >> (j & 1) * 4 & 15 : bytes_[j]; }
  double number(std::int64_t j) const { return type_->decode((*this)[j]); }

  void set(std::int64_t j, int code) const {
    if (is_packed_) {
      bytes_[j >> 1] = (bytes_[j >> 1] & 0xF0 >> (j & 1) * 4) | code << (j & 1) * 4;
    } else {
      bytes_[j] = code;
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
    if (!is_packed_) std::ranges::copy(codes, begin);
    for (std::int64_t at = 0; is_packed_ && at < end - begin; ++at) begin[at] = codes[2 * at] | codes[2 * at + 1] << 4;
  }

  void negate(std::int64_t first, std::int64_t last) const {
    const auto [begin, end] = whole_bytes(first, last, [&](std::int64_t j) { set(j, type_->negated((*this)[j])); });
    std::transform(begin, end, begin, [signs = repeated(*type_, type_->sign_bit())](int byte) { return byte ^ signs; });
  }

  // Takes `count` codes from `source`, beginning there at `from` and here at `to`. The two must not overlap.
  template <typename Other>
  void copy(std::int64_t to, const BasicCodeRow<Other>& source, std::int64_t from, std::int64_t count) const {
    const int shift = is_packed_ ? 1 : 0;
    const std::int64_t whole = ((to | from) & shift) == 0 ? count >> shift : 0;
    std::copy_n(source.data() + (from >> shift), whole, bytes_ + (to >> shift));
    for (std::int64_t j = whole << shift; j < count; ++j) set(to + j, source[from + j]);
  }

  // What is left of a range of whole bytes without the bytes at both ends that hold only `code`.
  std::pair<std::int64_t, std::int64_t> trimmed(std::int64_t first, std::int64_t last, Code code) const {
    auto [begin, end] = whole_bytes(first, last, [](std::int64_t) {});
    const std::uint8_t plain = repeated(*type_, code);
    while (begin < end && *begin == plain) ++begin;
    while (begin < end && end[-1] == plain) --end;
    const int shift = is_packed_ ? 1 : 0;
    return {(begin - bytes_) << shift, (end - bytes_) << shift};
  }

  Byte* data() const { return bytes_; }

 private:
  // The bytes that lie wholly in the range. `visit` gets the codes of the range that share a byte with others.
  template <typename Visit>
  std::pair<Byte*, Byte*> whole_bytes(std::int64_t first, std::int64_t last, Visit visit) const {
    if (first >= last) return {bytes_, bytes_};
    if (!is_packed_) return {bytes_ + first, bytes_ + last};
    if (first % 2 == 1) visit(first++);
    if (last % 2 == 1 && first < last) visit(--last);
    return {bytes_ + first / 2, bytes_ + last / 2};
  }

  const ElementType* type_;
  Byte* bytes_;
  bool is_packed_;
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

  std::int64_t codes_per_byte() const { return 8 / type->bits(); }
  CodeRow codes(std::int64_t i, std::int64_t n) { return {*type, row(i, n)}; }
  ConstCodeRow codes(std::int64_t i, std::int64_t n) const { return {*type, row(i, n)}; }
  // Of all rows together, the spare ones included. codes(0, 0) reaches them all.
  std::int64_t places() const { return std::ssize(bytes) * codes_per_byte(); }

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
  // The codes that occur in it, in ascending order.
  [[nodiscard]] std::vector<Code> distinct_codes() const;

  friend bool operator==(const CodeMatrix&, const CodeMatrix&) = default;
};

// A rule that turns codes into others, as a table that is quick on a whole matrix.
class CodeMap {
 public:
  CodeMap(const ElementType& type, const std::function<int(int code)>& rule);
  // For a rule that edits the codes of one byte together.
  static CodeMap of_neighbours(const ElementType& type, const std::function<void(std::span<Code>)>& rule);

  void apply(CodeMatrix& matrix) const;
  // Spare places count too, so the rule should leave zeros alone.
  [[nodiscard]] bool would_change(const CodeMatrix& matrix) const;

 private:
  CodeMap() = default;

  std::array<std::uint8_t, 256> bytes_{};
};

inline void map_codes(CodeMatrix& matrix, const std::function<int(int code)>& rule) {
  CodeMap(*matrix.type, rule).apply(matrix);
}

}  // namespace fp4check
