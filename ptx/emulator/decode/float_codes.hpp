// Converts between doubles and the codes of PTX's floating-point formats.
#pragma once

#include <cstdint>

#include "ptx/syntax/syntax.hpp"

namespace fp4check::ptx::emulator {

enum class Rounding : std::uint8_t { kNearestEven, kTowardZero, kDown, kUp };

// For signed formats of at most 32 bits.
[[nodiscard]] double decode(std::uint32_t bits, FloatFormat format);
// NaN becomes the positive code of all ones. With `stay_finite`, whatever is too large becomes the largest number.
[[nodiscard]] std::uint32_t encode(double value, FloatFormat format, Rounding rounding, bool stay_finite = false);

// A number's bits as that type.
[[nodiscard]] std::uint64_t bits_of(const Operand& number, const Type& type);

}  // namespace fp4check::ptx::emulator
