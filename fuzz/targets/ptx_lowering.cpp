// The PTX rewriter keeps line numbers, touches only what it must, and leaves nothing that the device lacks.
#include "harness/toolchain/ptx_lowering.hpp"

#include <algorithm>
#include <array>

#include "fuzz/targets/support.hpp"
#include "harness/toolchain/ptx_instruction.hpp"
#include "reference/errors.hpp"

namespace fp4check {
namespace {

std::optional<LoweredPtx> lower(std::string_view ptx, int device) {
  return unless_refused<CannotCheck>(kCannotLower, [&] { return lower_ptx(ptx, device); });
}

void check_blanking(std::string_view ptx, const std::string& blanked) {
  require(std::ranges::equal(ptx, blanked, [](char was, char is) { return is == was || (is == ' ' && was != '\n'); }),
          "blanking writes only spaces, and keeps offsets and lines");
  require(blanked.find("//") == std::string::npos && blanked.find("/*") == std::string::npos &&
              blanked.find('"') == std::string::npos,
          "no comment or string is left");
}

// Text with an instruction among the operands, or with modifiers that contradict each other, is left for ptxas to
// refuse. A rewrite passes such nonsense on.
bool is_plausible(const PtxInstruction& instruction) {
  const auto is_type = [](const std::string& modifier) {
    return modifier != "f32" &&
           (modifier.ends_with("16") || modifier.ends_with("32") || modifier.ends_with("64") || modifier == "f32x2");
  };
  const auto has_dot = [](const std::string& operand) { return operand.find('.') != std::string::npos; };
  return std::ranges::none_of(instruction.operands, has_dot) &&
         std::ranges::count_if(instruction.modifiers, is_type) <= 1 &&
         instruction.has("v8") + instruction.has("v4") + instruction.has("bulk") <= 1;
}

// Returns whether all are plausible.
bool check_instructions(const std::string& blanked) {
  bool plausible = true;
  std::size_t done = 0;
  const auto is_opcode = [](std::string_view word) { return !word.empty(); };
  for_each_instruction(blanked, is_opcode, [&](const PtxInstruction& instruction) {
    require(done <= instruction.begin && instruction.begin < instruction.end, "instructions come in order");
    require(blanked.find(';', instruction.begin) + 1 == instruction.end, "an instruction ends at its first semicolon");
    done = instruction.end;
    plausible = plausible && is_plausible(instruction);
  });
  return plausible;
}

}  // namespace

void fuzz_one(std::string_view input) {
  const std::string ptx(input);
  const std::string blanked = blank_comments_and_strings(ptx);
  check_blanking(ptx, blanked);
  const bool plausible = check_instructions(blanked);

  // Most edits change the length, so an input's relatives meet every device.
  constexpr std::array kDevices{80, 89, 90, 100, 120};
  const int device = kDevices[ptx.size() % kDevices.size()];
  const std::optional<LoweredPtx> result = lower(ptx, device);
  const std::optional<LoweredPtx> of_blanked = lower(blanked, device);
  require(result.has_value() == of_blanked.has_value(), "comments and strings decide no refusal");
  if (!result) return;
  require(blank_comments_and_strings(result->text) == of_blanked->text && result->lowered == of_blanked->lowered,
          "comments and strings change no rewrite");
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
