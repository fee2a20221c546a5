#include "ptx/emulator/instructions/fragments.hpp"

#include <limits>

namespace fp4check::ptx::emulator::tensor {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// The codes have their signs in the top bit.
[[gnu::always_inline]] inline Numbers numbers_of(const Words& codes, const FloatFormat& format) {
  const int bits = format.mantissa_bits;
  const auto magnitudes = std::bit_cast<Ints>(codes << 1 >> (32 - format.sign_bit()));
  const Ints fields = magnitudes >> bits;
  const Ints normal = fields > 1 ? fields : Ints{} + 1;
  Floats sizes =
      __builtin_convertvector(magnitudes - ((normal - 1) << bits), Floats) * std::bit_cast<float>((127 - bits) << 23);
  const auto largest = static_cast<S32>(format.largest());
  const float after_largest = format.specials == Specials::kIeee ? std::numeric_limits<float>::infinity() : kNan;
  sizes = magnitudes > largest ? Floats{} + after_largest : sizes;
  sizes = magnitudes > largest + 1 ? Floats{} + kNan : sizes;
  return {std::bit_cast<Floats>(std::bit_cast<Words>(sizes) | (codes & 0x80000000)),
          magnitudes == 0 ? Ints{} + kExponentOfZero : normal - format.bias()};
}

void unpack_floats(const Words& words, const Element& element, Numbers* to) {
  const FloatFormat format = element.format;
  // PTX ISA 9.7.14.5.14: in a byte, the sign of FP6 and of FP4 is bit 5. The low bits of tf32 are dropped.
  const int padding = element.bits == 8 && format.sign_bit() < 7 ? 2 : 0;
  for (int above = 32 - element.bits; above >= 0; above -= element.bits) {
    *to++ = numbers_of(words << (above + padding), format);
  }
}

void unpack_e2m1(const Words& words, Numbers* to) {
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    const Words codes = words << (28 - 4 * i);
    const auto magnitudes = std::bit_cast<Ints>(codes >> 6 & 7 << 22);
    // From 1 on, the codes count like the bits of a float. 0.5 comes one step earlier than that.
    const Ints sizes = (magnitudes > 1 << 22 ? magnitudes : Ints{}) + (magnitudes != 0 ? Ints{} + (126 << 23) : Ints{});
    to[i].significands = std::bit_cast<Floats>(std::bit_cast<Words>(sizes) | (codes & 0x80000000));
  }
}

void unpack_integers(const Words& words, const Element& element, Numbers* to) {
  const int spare = 32 - element.bits;
  const S32 mask = element.kind == TypeKind::kSigned ? -1 : (1 << element.bits) - 1;
  for (int above = spare; above >= 0; above -= element.bits) {
    (to++)->significands = __builtin_convertvector(std::bit_cast<Ints>(words << above) >> spare & mask, Floats);
  }
}

}  // namespace

// PTX ISA 9.7.14.5.3 to 9.7.14.5.11: lane 4g + t holds row or column g, and the four t share a stretch of k evenly.
void unpack_register(const U32* words, int index, const Element& element, Panel& panel) {
  for (int t = 0; t < 4; ++t) {
    const U32* own = words + t;
    const Words across{own[0], own[4], own[8], own[12], own[16], own[20], own[24], own[28]};
    const int k = (4 * index + t) << (5 - std::countr_zero(element.bits));
    if (element.kind != TypeKind::kFloat) {
      unpack_integers(across, element, &panel.at[k]);
    } else if (element.bits > 4) {
      unpack_floats(across, element, &panel.at[k]);
    } else {
      unpack_e2m1(across, &panel.at[k]);
      const Words flags = (across | across >> 1 | across >> 2) & 0x11111111;
      Words& nonzero = panel.nonzero[k / kGroupDepth];
      nonzero = t % 2 == 0 ? flags : nonzero | flags << 1;
    }
  }
}

void unpack_scales(const Words& bytes, int count, bool is_e4m3, Panel& panel) {
  for (int group = 0; group < kGroups; ++group) {
    const Words codes = bytes >> group * count / kGroups * 8 & 0xFF;
    // The top bit of UE4M3 is ignored.
    panel.scales[group] =
        is_e4m3 ? numbers_of((codes & 0x7F) << 24, {4, 3, Specials::kNanOnly})
                : Numbers{codes == 0xFF ? Floats{} + kNan : Floats{} + 1.0F, std::bit_cast<Ints>(codes) - 127};
  }
}

void apply_scale(int depth, Panel& panel) {
  const Numbers scale = panel.scales[0];
  for (int k = 0; k < depth; ++k) {
    panel.at[k].significands *= scale.significands;
    panel.at[k].exponents += scale.exponents;
  }
}

}  // namespace fp4check::ptx::emulator::tensor
