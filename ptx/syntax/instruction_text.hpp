// An instruction as it is written, before its operands are given a meaning. All here accepts any bytes, so it also
// serves for PTX that `parse` refuses.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/syntax/lexer.hpp"

namespace fp4check::ptx {

// All that stands before the operands.
struct InstructionHead {
  std::optional<Operand> guard;
  std::string_view opcode;                  // Empty if no name stands there.
  std::vector<std::string_view> modifiers;  // Without their dots. Types count as modifiers.

  bool has(std::string_view modifier) const;
  bool has_prefixed(std::string_view prefix) const;
  std::string name() const;  // Such as "cvt.rn.f16x2.e2m1x2".
};

struct InstructionText : InstructionHead {
  std::vector<std::string> operands;  // Each on one line and free of comments.
  std::string_view whole;             // From the guard or opcode to the semicolon.
};

[[nodiscard]] InstructionHead read_head(Lexer& lexer);

// Reads up to a semicolon or the end, and splits at the commas that are outside all brackets.
[[nodiscard]] std::vector<std::string> read_operand_texts(Lexer& lexer);

// Reads past the next instruction that has a wanted opcode and a modifier. Nothing if there is no such instruction.
[[nodiscard]] std::optional<InstructionText> next_instruction(Lexer& lexer, bool (*wanted)(std::string_view opcode));

// Where .target names a chip, such as "sm_90a" or "compute_90". Empty if it names none.
[[nodiscard]] std::string_view find_target(std::string_view text);

}  // namespace fp4check::ptx
