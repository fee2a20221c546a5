// Finds instructions in PTX text, however they are spaced, commented and guarded.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check {

struct PtxInstruction {
  std::size_t begin = 0;  // Of the guard, or of the opcode when there is none.
  std::size_t end = 0;    // Just past the semicolon.
  std::string guard;      // "%p1" or "!%p1"; empty when the instruction always runs.
  std::string opcode;
  std::vector<std::string> modifiers;  // Without their dots. Types count as modifiers.
  std::vector<std::string> operands;   // Each on one line and free of comments.

  [[nodiscard]] bool has(std::string_view modifier) const;
  [[nodiscard]] bool has_prefixed(std::string_view prefix) const;
  [[nodiscard]] std::string name() const;  // Such as "cvt.rn.f16x2.e2m1x2".
};

// The same text with spaces in place of comments and strings, so that offsets and line numbers still hold.
[[nodiscard]] std::string blank_comments_and_strings(std::string_view ptx);

// The part of blanked text where .target names a chip, such as "sm_90a" or "compute_90". Empty when there is none.
[[nodiscard]] std::string_view find_target_name(std::string_view blanked);

// Visits, in order, the instructions of blanked text whose opcode is wanted. Accepts any bytes.
void for_each_instruction(std::string_view blanked, const std::function<bool(std::string_view opcode)>& wanted,
                          const std::function<void(const PtxInstruction&)>& visit);

// Splits at the commas that are outside all brackets, and trims each part.
[[nodiscard]] std::vector<std::string> split_operands(std::string_view text);

}  // namespace fp4check
