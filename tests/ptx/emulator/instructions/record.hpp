// What the files behind forms.hpp share.
#pragma once

#include <fmt/core.h>

#include <bit>
#include <cstring>

#include "tests/ptx/emulator/instructions/forms.hpp"

namespace fp4check::testing {

using Kind = Type::Kind;
using std::uint64_t;

constexpr uint64_t bit(uint64_t index) { return uint64_t{1} << index; }

void replace_all(std::string& text, std::string_view from, std::string_view to);
[[nodiscard]] std::vector<Tuple> operands_of(const Form& form);
[[nodiscard]] Bytes canonical(const Form& form, Bytes output);

// How a tuple lies in memory: aligned fields, padded to a power of two so that vector accesses are aligned too.
class Record {
 public:
  explicit Record(std::span<const Type> types) : types_(types) {
    for (std::size_t i = 0; i < types.size(); ++i) {
      const std::size_t bytes = types[i].bytes();
      offsets_.at(i) = (size_ + bytes - 1) / bytes * bytes;
      size_ = offsets_[i] + bytes;
    }
    size_ = std::bit_ceil(size_);
  }
  std::size_t size() const { return size_; }
  std::size_t offset(std::size_t field) const { return offsets_[field]; }
  Tuple read(const Bytes& buffer, std::size_t k) const {
    Tuple tuple{};
    for (std::size_t i = 0; i < types_.size(); ++i) {
      std::memcpy(&tuple[i], &buffer[k * size_ + offsets_[i]], types_[i].bytes());
    }
    return tuple;
  }
  void append(Bytes& buffer, std::span<const Tuple> tuples) const {
    std::size_t at = buffer.size();
    buffer.resize(at + tuples.size() * size_);
    for (const Tuple& tuple : tuples) {
      for (std::size_t i = 0; i < types_.size(); ++i) {
        std::memcpy(&buffer[at + offsets_[i]], &tuple[i], types_[i].bytes());
      }
      at += size_;
    }
  }
  std::string hex(const Tuple& tuple) const {
    std::string text;
    for (std::size_t i = 0; i < types_.size(); ++i) text += fmt::format(" {:0{}x}", tuple[i], types_[i].bytes() * 2);
    return text;
  }

 private:
  std::span<const Type> types_;
  std::array<std::size_t, 4> offsets_{};
  std::size_t size_ = 0;
};

}  // namespace fp4check::testing
