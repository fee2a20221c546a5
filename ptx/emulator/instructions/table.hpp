// The instructions that the emulator knows.
#pragma once

#include <span>
#include <string_view>

#include "ptx/syntax/syntax.hpp"

namespace fp4check::ptx::emulator {

class Decoding;

// A pattern is a list of choices such as "lo|hi sat?", where ? marks an optional one, * any ending, and a word in
// capitals stands for a class. Modifiers may come in any order, and types only in theirs.
struct TableRow {
  std::string_view opcodes, modifiers, types;
  void (*decode)(Decoding& instruction);
};

[[nodiscard]] std::span<const TableRow> instruction_table();
// The choices of a class, or nothing if the word names none.
[[nodiscard]] std::string_view class_named(std::string_view word);

// The first row that accounts for all the instruction's modifiers and types, or null.
[[nodiscard]] const TableRow* find_row(const Instruction& instruction);

}  // namespace fp4check::ptx::emulator
