#include <algorithm>
#include <vector>

#include "ptx/emulator/instructions/table.hpp"

namespace fp4check::ptx::emulator {
namespace {

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), first.size() + 1));
  return first;
}

bool allows(std::string_view choices, std::string_view word) {
  if (choices.ends_with('?')) choices.remove_suffix(1);
  while (!choices.empty()) {
    const std::string_view choice = take_until(choices, '|');
    const std::string_view members = class_named(choice);
    if (choice.ends_with('*') && word.starts_with(choice.substr(0, choice.size() - 1))) return true;
    if (members.empty() ? choice == word : allows(members, word)) return true;
  }
  return false;
}

bool modifiers_match(std::string_view pattern, std::vector<std::string_view> modifiers) {
  while (!pattern.empty()) {
    const std::string_view choices = take_until(pattern, ' ');
    const auto found = std::ranges::find_if(modifiers, [&](std::string_view word) { return allows(choices, word); });
    if (found == modifiers.end() && !choices.ends_with('?')) return false;
    if (found != modifiers.end()) modifiers.erase(found);
  }
  return modifiers.empty();
}

bool types_match(std::string_view pattern, const std::vector<const Type*>& types) {
  return std::ranges::all_of(types, [&](const Type* type) { return allows(take_until(pattern, ' '), type->name); }) &&
         pattern.empty();
}

}  // namespace

const TableRow* find_row(const Instruction& instruction) {
  for (const TableRow& row : instruction_table()) {
    if (allows(row.opcodes, instruction.opcode) && types_match(row.types, instruction.types) &&
        modifiers_match(row.modifiers, instruction.modifiers)) {
      return &row;
    }
  }
  return nullptr;
}

}  // namespace fp4check::ptx::emulator
