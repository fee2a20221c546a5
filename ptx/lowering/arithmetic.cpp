// Blackwell's new forms of f32 arithmetic.
#include <fmt/core.h>

#include <cstddef>
#include <string_view>

#include "ptx/lowering/rewrites.hpp"

namespace fp4check::ptx {
namespace {

// The plain f32 instruction with the same rounding, flushing and saturation.
std::string as_f32(InstructionHead plain, std::string_view dropped) {
  std::erase(plain.modifiers, dropped);
  std::erase(plain.modifiers, "f32");
  return plain.name() + ".f32";
}

std::size_t source_count(const InstructionText& instruction) { return instruction.opcode == "fma" ? 3 : 2; }

}  // namespace

// Every source but the last is 16 bits wide, and widening is exact.
Rewrite rewrite_mixed_precision(const InstructionText& instruction) {
  const std::size_t last = source_count(instruction);
  if (instruction.operands.size() != last + 1) return std::nullopt;
  const std::string_view type = instruction.has("bf16") ? "bf16" : "f16";

  std::string code = ".reg .b32 #x<3>; ";
  std::string widened;
  for (std::size_t i = 1; i < last; ++i) {
    code += fmt::format("cvt.f32.{} #x{}, {}; ", type, i, instruction.operands[i]);
    widened += fmt::format("#x{}, ", i);
  }
  return code + fmt::format("{} {}, {}{};", as_f32(instruction, type), instruction.operands[0], widened,
                            instruction.operands[last]);
}

Rewrite rewrite_packed_f32(const InstructionText& instruction) {
  if (instruction.operands.size() != source_count(instruction) + 1) return std::nullopt;
  std::string code = ".reg .b64 #pair; .reg .b32 #lower<4>, #upper<4>; ";
  std::string lower = as_f32(instruction, "f32x2") + " #lower0";
  std::string upper = as_f32(instruction, "f32x2") + " #upper0";
  for (std::size_t i = 1; i < instruction.operands.size(); ++i) {
    code += fmt::format("mov.b64 #pair, {1}; mov.b64 {{#lower{0}, #upper{0}}}, #pair; ", i, instruction.operands[i]);
    lower += fmt::format(", #lower{}", i);
    upper += fmt::format(", #upper{}", i);
  }
  return code + fmt::format("{}; {}; mov.b64 #pair, {{#lower0, #upper0}}; mov.b64 {}, #pair;", lower, upper,
                            instruction.operands[0]);
}

Rewrite rewrite_three_input_extremum(const InstructionText& instruction) {
  if (instruction.operands.size() != 4) return std::nullopt;
  std::string code = ".reg .b32 #x<4>; ";
  for (std::size_t i = 1; i < 4; ++i) {
    code += fmt::format("{}.f32 #x{}, {}; ", instruction.has("abs") ? "abs" : "mov", i, instruction.operands[i]);
  }
  return code +
         fmt::format("{0} #x0, #x1, #x2; {0} {1}, #x0, #x3;", as_f32(instruction, "abs"), instruction.operands[0]);
}

// Inverting the magnitude of each negative number makes floats sort as signed integers. A NaN takes an end of the
// range: the end that wins under .NaN, and the one that loses otherwise.
Rewrite rewrite_f32_reduction(const InstructionText& instruction) {
  const bool is_max = instruction.has("max");
  if (instruction.operands.size() != 3 || is_max == instruction.has("min")) return std::nullopt;
  return fmt::format(
      ".reg .b32 #x, #t; .reg .pred #nan; {read}.f32 #x, {source}; setp.nan.f32 #nan, #x, #x; "
      "{invert} selp.b32 #x, {nan}, #x, #nan; redux.sync.{operation}.s32 #x, #x, {members}; "
      "setp.eq.b32 #nan, #x, {nan}; {invert} selp.b32 {destination}, 0x7FFFFFFF, #x, #nan;",
      fmt::arg("read", instruction.has("abs") ? "abs" : "mov"), fmt::arg("source", instruction.operands[1]),
      fmt::arg("invert", "shr.s32 #t, #x, 31; shr.u32 #t, #t, 1; xor.b32 #x, #x, #t;"),
      fmt::arg("nan", is_max == instruction.has("NaN") ? "0x7FFFFFFF" : "0x80000000"),
      fmt::arg("operation", is_max ? "max" : "min"), fmt::arg("members", instruction.operands[2]),
      fmt::arg("destination", instruction.operands[0]));
}

}  // namespace fp4check::ptx
