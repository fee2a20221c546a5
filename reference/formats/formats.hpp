// Every format, each family from a file of its own.
#pragma once

#include <string>
#include <vector>

#include "reference/formats/floats.hpp"
#include "reference/formats/mx.hpp"
#include "reference/formats/nvfp4.hpp"

namespace fp4check {

// The plainest comes first. Any may be b's, and those with scales may be a's.
inline constexpr std::array kFormats{&kNvfp4, &kMxfp4, &kMxfp8, &kF16Values, &kBf16Values, &kF32Values};

constexpr std::string_view name_of(const Format* format) { return format->name; }

// Null if there is none of that name.
constexpr const Format* format_named(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  return found == kFormats.end() ? nullptr : *found;
}

constexpr std::int64_t index_of(const Format* format) { return std::ranges::find(kFormats, format) - kFormats.begin(); }

// Those of a problem's two operands.
struct Formats {
  const Format* a = &kNvfp4;
  const Format* b = &kNvfp4;

  // A whole number of each operand's blocks.
  constexpr std::int64_t block_size() const { return std::max(a->block_size, b->block_size); }
  friend bool operator==(const Formats&, const Formats&) = default;
  friend auto operator<=>(const Formats& x, const Formats& y) {
    return std::pair(index_of(x.a), index_of(x.b)) <=> std::pair(index_of(y.a), index_of(y.b));
  }
};

// "nvfp4 x bf16"
inline std::string to_string(const Formats& formats) {
  return std::string(formats.a->name).append(" x ").append(formats.b->name);
}

inline std::vector<Formats> all_pairs() {
  std::vector<Formats> pairs;
  for (const Format* a : kFormats) {
    for (const Format* b : kFormats) {
      if (a->has_scales) pairs.push_back({a, b});
    }
  }
  return pairs;
}

}  // namespace fp4check
