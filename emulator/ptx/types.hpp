// PTX's types, and its floating-point formats as arithmetic on doubles.
#pragma once

#include <cstdint>
#include <string_view>

namespace fp4check::emulator {

// What the largest exponent field means.
enum class Specials : std::uint8_t { kIeee, kNanOnly, kNone };

struct FloatFormat {
  int exponent_bits = 0, mantissa_bits = 0;
  Specials specials = Specials::kIeee;
  friend bool operator==(const FloatFormat&, const FloatFormat&) = default;
};

inline constexpr FloatFormat kF32{8, 23}, kF16{5, 10}, kBf16{8, 7};

enum class Rounding : std::uint8_t { kNearestEven, kTowardZero, kDown, kUp };

// For signed formats of at most 32 bits.
[[nodiscard]] double decode(std::uint32_t bits, FloatFormat format);
// NaN becomes the positive code of all ones. With `stay_finite`, whatever is too large becomes the largest number.
[[nodiscard]] std::uint32_t encode(double value, FloatFormat format, Rounding rounding, bool stay_finite = false);

enum class TypeKind : std::uint8_t { kBits, kUnsigned, kSigned, kFloat, kPredicate };

struct Type {
  std::string_view name;
  TypeKind kind = TypeKind::kBits;
  int bits = 32;
  int count = 1;  // 2 for packed types, whose `bits` are those of the pair.
  FloatFormat format;

  bool is_wide() const { return bits == 64; }
  bool is_signed() const { return kind == TypeKind::kSigned; }
  bool is_float() const { return kind == TypeKind::kFloat; }
  int bytes() const { return bits / 8; }
};

// Null if no type has that name.
[[nodiscard]] const Type* find_type(std::string_view name);
// For a name that is known to be a type's.
[[nodiscard]] const Type& type_named(std::string_view name);

}  // namespace fp4check::emulator
