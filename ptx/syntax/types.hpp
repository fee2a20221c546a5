// PTX's types and floating-point formats.
#pragma once

#include <cstdint>
#include <string_view>

namespace fp4check::ptx {

// What the largest exponent field means.
enum class Specials : std::uint8_t { kIeee, kNanOnly, kNone };

struct FloatFormat {
  int exponent_bits = 0, mantissa_bits = 0;
  Specials specials = Specials::kIeee;

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr int sign_bit() const { return exponent_bits + mantissa_bits; }
  constexpr std::uint32_t sign_mask() const { return 1U << sign_bit(); }
  // The code of the largest finite number.
  constexpr std::uint32_t largest() const {
    if (specials == Specials::kIeee) return sign_mask() - (1U << mantissa_bits) - 1;
    return sign_mask() - (specials == Specials::kNanOnly ? 2 : 1);
  }
  friend bool operator==(const FloatFormat&, const FloatFormat&) = default;
};

inline constexpr FloatFormat kF32{8, 23}, kF16{5, 10}, kBf16{8, 7};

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

}  // namespace fp4check::ptx
