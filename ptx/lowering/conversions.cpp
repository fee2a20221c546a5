// Conversions to and from the 4-, 6- and 8-bit formats.
#include <fmt/core.h>

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "ptx/lowering/rewrites.hpp"

namespace fp4check::ptx {
namespace {

// Null unless it names a pair of signed floats of 4, 6 or 8 bits.
const Type* find_minifloat(std::string_view name) { return name.starts_with('e') ? find_type(name) : nullptr; }

// The modifiers that are not among `options`. For a known form these are the destination's type and the source's.
std::vector<std::string_view> types_of(const InstructionText& instruction,
                                       std::initializer_list<std::string_view> options) {
  std::vector<std::string_view> types = instruction.modifiers;
  for (const std::string_view option : options) std::erase(types, option);
  return types;
}

// Puts the two numbers to be narrowed into #upper and #lower, as f32.
Rewrite load_sources(const std::vector<std::string>& operands, std::string_view type) {
  const std::string registers = ".reg .b32 #upper, #lower; ";
  if (type == "f32" && operands.size() == 3) {
    return registers + fmt::format("mov.f32 #upper, {}; mov.f32 #lower, {}; ", operands[1], operands[2]);
  }
  if (operands.size() != 2) return std::nullopt;
  const std::string packed = registers + fmt::format("mov.b32 #upper, {}; ", operands[1]);
  if (type == "bf16x2") return packed + "shl.b32 #lower, #upper, 16; and.b32 #upper, #upper, 0xFFFF0000; ";
  if (type != "f16x2") return std::nullopt;
  return packed + ".reg .b16 #h<2>; mov.b32 {#h0, #h1}, #upper; cvt.f32.f16 #lower, #h0; cvt.f32.f16 #upper, #h1; ";
}

// A code's bits, placed so that its mantissa starts where f16's does, are its value over a power of two. That holds
// for subnormals too, so one multiplication finishes both lanes: five operations a pair for e2m1.
std::string widen(const Type& pair, const InstructionText& instruction, bool to_bf16) {
  const FloatFormat& format = pair.format;
  const bool nibbles = pair.bits == 8;
  const std::uint32_t spread = nibbles ? 0x1001 : 1;  // Copies the high nibble to bit 16; the masks drop the rest.
  const int shift = 10 - format.mantissa_bits;
  const std::uint32_t magnitudes = (format.sign_mask() - 1) * 0x10001U << shift;
  const std::uint32_t factor = static_cast<std::uint32_t>(30 - format.bias()) * 0x10001U << 10;

  std::string code =
      fmt::format(".reg .b32 #codes, #x, #t; cvt.u32.{} #codes, {}; ", nibbles ? "u8" : "u16", instruction.operands[1]);
  if (!nibbles) code += "prmt.b32 #codes, #codes, 0, 0x4140; ";
  code += fmt::format(
      "mul.lo.u32 #x, #codes, {:#x}; and.b32 #x, #x, {:#x}; "
      "mul.lo.u32 #t, #codes, {:#x}; lop3.b32 #x, #x, #t, 0x80008000, 0xF8; ",
      spread << shift, magnitudes, spread << (15 - format.sign_bit()));
  if (pair.name == "e4m3x2") {  // Only its NaN, 0x7F, carries into bit 7 when 1 is added.
    code +=
        "and.b32 #t, #codes, 0x007F007F; add.u32 #t, #t, 0x00010001; shr.u32 #t, #t, 7; and.b32 #t, #t, 0x00010001; "
        "mul.lo.u32 #t, #t, 0x7FFF; or.b32 #x, #x, #t; ";
  }
  code += fmt::format("mov.b32 #t, {:#x}; mul.rn.f16x2 #x, #x, #t; ", factor);
  if (instruction.has("relu")) code += "mov.b32 #t, 0; max.NaN.f16x2 #x, #x, #t; ";
  if (to_bf16) {
    code +=
        ".reg .b16 #h<2>; mov.b32 {#h0, #h1}, #x; cvt.f32.f16 #x, #h0; cvt.f32.f16 #t, #h1; "
        "cvt.rn.bf16x2.f32 #x, #t, #x; ";
  }
  return code + fmt::format("mov.b32 {}, #x;", instruction.operands[0]);
}

// Replaces the f32 in `lane` by its code. Adding a power of two whose last place is the format's step in this binade
// makes the adder round to nearest even, and leaves the number of steps in the sum's low bits.
std::string narrow_lane(const FloatFormat& format, std::string_view lane, bool relu) {
  const std::uint32_t smallest_normal = static_cast<std::uint32_t>(128 - format.bias()) << 23;
  const int dropped_bits = 23 - format.mantissa_bits;
  const std::uint32_t largest = (format.largest() << dropped_bits) + smallest_normal - (1U << 23);
  const std::uint32_t nan = format.sign_mask() - 1;  // In a format that has no NaN, this is the largest number.
  return (relu ? fmt::format("max.NaN.f32 {0}, {0}, 0f00000000; ", lane) : "") +
         fmt::format(
             "and.b32 #x, {lane}, 0x7FFFFFFF; setp.gt.u32 #nan, #x, 0x7F800000; min.u32 #x, #x, {largest:#x}; "
             "and.b32 #binade, #x, 0x7F800000; max.u32 #binade, #binade, {normal:#x}; "
             "add.u32 #t, #binade, {raise:#x}; add.rn.f32 #x, #x, #t; sub.u32 #x, #x, #t; "
             "sub.u32 #binade, #binade, {normal:#x}; shr.u32 #binade, #binade, {dropped}; add.u32 #x, #x, #binade; "
             "shr.u32 #t, {lane}, 31; shl.b32 #t, #t, {sign}; or.b32 #x, #x, #t; selp.b32 {lane}, {nan:#x}, #x, #nan; ",
             fmt::arg("lane", lane), fmt::arg("largest", largest), fmt::arg("normal", smallest_normal),
             fmt::arg("raise", dropped_bits << 23), fmt::arg("dropped", dropped_bits),
             fmt::arg("sign", format.sign_bit()), fmt::arg("nan", nan));
}

// cvt, unlike mov, takes a register that is wider than its type, as the instruction being replaced does.
std::string pack_lanes(std::string_view destination, int lane_bits) {
  return fmt::format("shl.b32 #upper, #upper, {}; or.b32 #lower, #lower, #upper; cvt.u{}.u32 {}, #lower;", lane_bits,
                     2 * lane_bits, destination);
}

// Code 0 is 2^-127, which is a subnormal bf16, and code 255 is NaN.
std::string widen_ue8m0_lane(std::string_view lane) {
  return fmt::format(
      "setp.eq.u32 #nan, {0}, 255; shl.b32 {0}, {0}, 7; max.u32 {0}, {0}, 0x40; selp.b32 {0}, 0x7FFF, {0}, #nan; ",
      lane);
}

std::string narrow_ue8m0_lane(std::string_view lane, bool round_up, bool saturate) {
  std::string code = fmt::format("and.b32 {0}, {0}, 0x7FFFFFFF; setp.gt.u32 #nan, {0}, 0x7F800000; ", lane);
  if (round_up) {  // What is no more than 2^-127 stays at code 0.
    code += fmt::format("setp.le.u32 #tiny, {0}, 0x400000; add.u32 {0}, {0}, 0x7FFFFF; selp.b32 {0}, 0, {0}, #tiny; ",
                        lane);
  }
  return code + fmt::format("shr.u32 {0}, {0}, 23; min.u32 {0}, {0}, {1}; selp.b32 {0}, 255, {0}, #nan; ", lane,
                            saturate ? 254 : 255);
}

}  // namespace

Rewrite rewrite_minifloat_conversion(const InstructionText& instruction) {
  const std::vector<std::string_view> types = types_of(instruction, {"rn", "relu", "satfinite"});
  if (types.size() != 2 || !instruction.has("rn")) return std::nullopt;

  if (const Type* source = find_minifloat(types[1])) {
    if (instruction.operands.size() != 2 || instruction.has("satfinite")) return std::nullopt;
    if (types[0] != "f16x2" && types[0] != "bf16x2") return std::nullopt;
    return widen(*source, instruction, types[0] == "bf16x2");
  }

  const Type* destination = find_minifloat(types[0]);
  const Rewrite sources = load_sources(instruction.operands, types[1]);
  if (destination == nullptr || !sources || !instruction.has("satfinite")) return std::nullopt;
  const bool relu = instruction.has("relu");
  return *sources + ".reg .b32 #x, #t, #binade; .reg .pred #nan; " + narrow_lane(destination->format, "#upper", relu) +
         narrow_lane(destination->format, "#lower", relu) + pack_lanes(instruction.operands[0], destination->bits / 2);
}

Rewrite rewrite_ue8m0_conversion(const InstructionText& instruction) {
  const std::vector<std::string_view> types = types_of(instruction, {"rn", "rz", "rp", "satfinite"});
  const std::vector<std::string>& operands = instruction.operands;
  if (types.size() != 2) return std::nullopt;

  if (types[0] == "bf16x2" && operands.size() == 2) {
    return fmt::format(
        ".reg .b32 #upper, #lower; .reg .pred #nan; cvt.u32.u16 #lower, {}; shr.u32 #upper, #lower, 8; "
        "and.b32 #lower, #lower, 255; {}{}shl.b32 #upper, #upper, 16; or.b32 #lower, #lower, #upper; "
        "mov.b32 {}, #lower;",
        operands[1], widen_ue8m0_lane("#upper"), widen_ue8m0_lane("#lower"), operands[0]);
  }

  const Rewrite sources = load_sources(operands, types[1]);
  const bool round_up = instruction.has("rp");
  const bool saturate = instruction.has("satfinite");
  if (types[0] != "ue8m0x2" || !sources || round_up == instruction.has("rz")) return std::nullopt;
  return *sources + ".reg .pred #nan, #tiny; " + narrow_ue8m0_lane("#upper", round_up, saturate) +
         narrow_ue8m0_lane("#lower", round_up, saturate) + pack_lanes(operands[0], 8);
}

}  // namespace fp4check::ptx
