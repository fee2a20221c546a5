#include "ptx/syntax/instruction_text.hpp"

#include <algorithm>

namespace fp4check::ptx {

bool InstructionHead::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

bool InstructionHead::has_prefixed(std::string_view prefix) const {
  return std::ranges::any_of(modifiers, [&](std::string_view modifier) { return modifier.starts_with(prefix); });
}

std::string InstructionHead::name() const {
  std::string result(opcode);
  for (const std::string_view modifier : modifiers) result.append(".").append(modifier);
  return result;
}

InstructionHead read_head(Lexer& lexer) {
  InstructionHead head;
  if (lexer.accept("@")) {
    const bool negated = lexer.accept("!");
    if (!lexer.at_name()) return head;
    head.guard = {.kind = Operand::Kind::kName, .negated = negated, .name = lexer.take()};
  }
  if (!lexer.at_name()) return head;
  head.opcode = lexer.take();
  while (lexer.at_dot()) head.modifiers.push_back(lexer.take().substr(1));
  return head;
}

std::vector<std::string> read_operand_texts(Lexer& lexer) {
  std::vector<std::string> operands;
  const char* previous_end = nullptr;
  int depth = 0;
  while (!lexer.at_end() && lexer.peek() != ";") {
    const std::string_view token = lexer.take();
    if (token.starts_with('"')) continue;  // No operand holds a string, and an open one would swallow what follows.
    if (operands.empty()) operands.emplace_back();
    if (token == "," && depth == 0) {
      operands.emplace_back();
      continue;
    }
    if (token == "{" || token == "[" || token == "(") ++depth;
    if ((token == "}" || token == "]" || token == ")") && depth > 0) --depth;
    if (!operands.back().empty()) operands.back().append(token.begin() - previous_end, ' ');
    operands.back() += token;
    previous_end = token.end();
  }
  return operands;
}

// Directives end at a line's end, a brace or a semicolon, but none needs to be understood here: a name cannot hold a
// dot, so an opcode with a modifier after it starts an instruction.
std::optional<InstructionText> next_instruction(Lexer& lexer, bool (*wanted)(std::string_view opcode)) {
  while (!lexer.at_end()) {
    if (lexer.peek() != "@" && !lexer.at_name()) {
      lexer.take();
      continue;
    }
    const char* begin = lexer.peek().begin();
    InstructionText instruction{read_head(lexer)};
    if (instruction.modifiers.empty() || !wanted(instruction.opcode)) continue;
    instruction.operands = read_operand_texts(lexer);
    if (lexer.at_end()) break;
    instruction.whole = {begin, lexer.take().end()};
    return instruction;
  }
  return std::nullopt;
}

std::string_view find_target(std::string_view text) {
  Lexer lexer(text);
  while (!lexer.at_end() && !lexer.accept(".target")) lexer.take();
  do {
    const std::string_view word = lexer.take();
    if (word.starts_with("sm_") || word.starts_with("compute_")) return word;
  } while (lexer.accept(","));
  return {};
}

}  // namespace fp4check::ptx
