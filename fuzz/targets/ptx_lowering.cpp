// The PTX rewriter keeps line numbers, touches only what it must, and leaves nothing that the device lacks.
#include "ptx/lowering/lowering.hpp"

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "fuzz/targets/support.hpp"
#include "ptx/syntax/instruction_text.hpp"

namespace fp4check {
namespace {

using namespace ptx;

std::optional<LoweredPtx> lower(std::string_view ptx, int device) {
  return unless_refused<CannotCheck>(kCannotLower, [&] { return lower_ptx(ptx, device); });
}

// The same text with spaces in place of comments, so that offsets and line numbers still hold.
std::string without_comments(std::string_view text) {
  std::string blanked(text);
  std::ranges::replace_if(blanked, [](char c) { return c != '\n'; }, ' ');
  for (Lexer lexer(text); !lexer.at_end(); lexer.take()) {
    std::ranges::copy(lexer.peek(), blanked.begin() + (lexer.peek().begin() - text.begin()));
  }
  return blanked;
}

// Text with an instruction among the operands, or with modifiers that contradict each other, is left for ptxas to
// refuse. A rewrite passes such nonsense on.
bool is_plausible(const InstructionText& instruction) {
  const auto is_type = [](std::string_view modifier) {
    return modifier != "f32" &&
           (modifier.ends_with("16") || modifier.ends_with("32") || modifier.ends_with("64") || modifier == "f32x2");
  };
  const auto has_dot = [](const std::string& operand) { return operand.find('.') != std::string::npos; };
  return std::ranges::none_of(instruction.operands, has_dot) &&
         std::ranges::count_if(instruction.modifiers, is_type) <= 1 &&
         instruction.has("v8") + instruction.has("v4") + instruction.has("bulk") <= 1;
}

// Returns whether all are plausible.
bool check_instructions(std::string_view text) {
  bool plausible = true;
  const char* done = text.begin();
  Lexer lexer(text);
  while (const auto instruction = next_instruction(lexer, [](std::string_view /*opcode*/) { return true; })) {
    require(done <= instruction->whole.begin(), "instructions come in order");
    done = instruction->whole.end();
    Lexer inside(instruction->whole);
    inside.skip_past(";");
    require(inside.at_end(), "an instruction ends at its first semicolon");
    plausible = plausible && is_plausible(*instruction);
  }
  return plausible;
}

}  // namespace

void fuzz_one(std::string_view input) {
  const std::string ptx(input);
  const std::string blanked = without_comments(ptx);

  const bool plausible = check_instructions(ptx);

  // Most edits change the length, so an input's relatives meet every device.
  constexpr std::array kDevices{80, 89, 90, 100, 120};
  const int device = kDevices[ptx.size() % kDevices.size()];
  const std::optional<LoweredPtx> result = lower(ptx, device);
  const std::optional<LoweredPtx> of_blanked = lower(blanked, device);
  require(result.has_value() == of_blanked.has_value(), "comments decide no refusal");
  if (!result) return;
  require(without_comments(result->text) == of_blanked->text && result->lowered == of_blanked->lowered,
          "comments change no rewrite");
  require(std::ranges::count(result->text, '\n') == std::ranges::count(ptx, '\n'), "lines keep their numbers");
  require(std::ranges::adjacent_find(result->lowered, std::greater_equal()) == result->lowered.end(),
          "names are sorted, each once");
  require(!result->lowered.empty() || result->text == ptx || blanked.find(".target") != std::string::npos,
          "a change is reported");

  const std::string declaration = "\n.entry prism_7(sm_75)";
  require(lower_ptx(ptx + declaration, device).text == result->text + declaration, "names are left alone");
  if (!plausible) return;
  const std::optional<LoweredPtx> again = lower(result->text, device);
  require(again && again->lowered.empty() && again->text == result->text, "nothing is left to lower");
}

}  // namespace fp4check
