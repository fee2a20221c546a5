#include "harness/toolchain/ptx_instruction.hpp"

#include <algorithm>
#include <utility>

namespace fp4check {
namespace {

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$';
}

class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(text) {}

  [[nodiscard]] bool done() const { return at_ >= text_.size(); }
  [[nodiscard]] std::size_t position() const { return at_; }
  void move_to(std::size_t position) { at_ = position; }

  void skip_spaces() {
    while (!done() && is_space(text_[at_])) ++at_;
  }

  bool take(std::string_view token) {
    if (!text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  std::string_view word() {
    const std::size_t start = at_;
    take("%");
    while (!done() && is_word_character(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  std::string guard() {
    if (!take("@")) return {};
    skip_spaces();
    std::string result = take("!") ? "!" : "";
    skip_spaces();
    result += word();
    skip_spaces();
    return result;
  }

  std::vector<std::string> modifiers() {
    std::vector<std::string> result;
    for (skip_spaces(); take("."); skip_spaces()) {
      const std::size_t start = at_;
      while (!done() && (is_word_character(text_[at_]) || text_[at_] == ':')) ++at_;
      result.emplace_back(text_.substr(start, at_ - start));
    }
    return result;
  }

 private:
  std::string_view text_;
  std::size_t at_ = 0;
};

std::string on_one_line(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  std::string result(text);
  std::ranges::replace_if(result, is_space, ' ');
  return result;
}

// Where the comment or string that starts at `at` ends; `at` itself when none starts there.
std::size_t end_of_comment_or_string(std::string_view ptx, std::size_t at) {
  const std::string_view rest = ptx.substr(at);
  if (rest.starts_with("//")) return std::min(ptx.find('\n', at), ptx.size());
  if (rest.starts_with("/*")) return std::min(ptx.find("*/", at + 2), ptx.size() - 2) + 2;
  if (!rest.starts_with('"')) return at;
  for (++at; at < ptx.size() && ptx[at] != '"' && ptx[at] != '\n'; ++at) {
    if (ptx[at] == '\\') ++at;
  }
  return std::min(at + 1, ptx.size());
}

}  // namespace

bool PtxInstruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

bool PtxInstruction::has_prefixed(std::string_view prefix) const {
  return std::ranges::any_of(modifiers, [&](const std::string& modifier) { return modifier.starts_with(prefix); });
}

std::string PtxInstruction::name() const {
  std::string result = opcode;
  for (const std::string& modifier : modifiers) result.append(".").append(modifier);
  return result;
}

std::string blank_comments_and_strings(std::string_view ptx) {
  std::string result(ptx);
  for (std::size_t at = 0; at < ptx.size();) {
    const std::size_t end = end_of_comment_or_string(ptx, at);
    if (end == at) ++at;
    for (; at < end; ++at) {
      if (result[at] != '\n') result[at] = ' ';
    }
  }
  return result;
}

std::string_view find_target_name(std::string_view blanked) {
  Cursor cursor(blanked);
  do {
    cursor.move_to(std::min(blanked.find('.', cursor.position()), blanked.size()));
    if (!cursor.take(".")) return {};
  } while (cursor.word() != "target");
  do {
    cursor.skip_spaces();
    const std::string_view name = cursor.word();
    if (name.starts_with("sm_") || name.starts_with("compute_")) return name;
    cursor.skip_spaces();
  } while (cursor.take(","));
  return {};
}

std::vector<std::string> split_operands(std::string_view text) {
  std::vector<std::string> parts;
  std::size_t start = 0;
  std::size_t depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '{' || c == '[' || c == '(') ++depth;
    if ((c == '}' || c == ']' || c == ')') && depth > 0) --depth;
    if (c == ',' && depth == 0) {
      parts.push_back(on_one_line(text.substr(start, at - start)));
      start = at + 1;
    }
  }
  std::string last = on_one_line(text.substr(start));
  if (!parts.empty() || !last.empty()) parts.push_back(std::move(last));
  return parts;
}

// Some directives end at a line's end, some at a brace and some at a semicolon. None needs to be understood: a name
// cannot hold a dot, so an opcode with a modifier after it always starts an instruction.
void for_each_instruction(std::string_view blanked, const std::function<bool(std::string_view)>& wanted,
                          const std::function<void(const PtxInstruction&)>& visit) {
  Cursor cursor(blanked);
  for (cursor.skip_spaces(); !cursor.done(); cursor.skip_spaces()) {
    PtxInstruction instruction{.begin = cursor.position()};
    if (cursor.take(".")) {
      cursor.word();
      continue;
    }
    instruction.guard = cursor.guard();
    const std::string_view opcode = cursor.word();
    if (cursor.position() == instruction.begin) cursor.move_to(instruction.begin + 1);
    if (!wanted(opcode)) continue;
    instruction.modifiers = cursor.modifiers();
    if (instruction.modifiers.empty()) continue;

    const std::size_t semicolon = blanked.find(';', cursor.position());
    if (semicolon == std::string_view::npos) return;
    instruction.opcode = opcode;
    instruction.operands = split_operands(blanked.substr(cursor.position(), semicolon - cursor.position()));
    instruction.end = semicolon + 1;
    cursor.move_to(instruction.end);
    visit(instruction);
  }
}

}  // namespace fp4check
