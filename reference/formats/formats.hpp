// Every format, each from a file of its own.
#pragma once

#include "reference/formats/nvfp4.hpp"

namespace fp4check {

// Those of a problem's two operands, whose blocks have one size.
struct Formats {
  const Format* a = &kNvfp4;
  const Format* b = &kNvfp4;

  constexpr std::int64_t block_size() const { return a->block_size; }
  friend bool operator==(const Formats&, const Formats&) = default;
};

}  // namespace fp4check
