#include "ptx/lowering/lowering.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "base/errors.hpp"
#include "ptx/lowering/rewrites.hpp"
#include "ptx/syntax/instruction_text.hpp"

namespace fp4check::ptx {
namespace {

// A range of architectures, such as 100 to 109.
struct Devices {
  int first;
  int last = std::numeric_limits<int>::max();
};

struct Rule {
  std::array<std::string_view, 4> opcodes;
  bool (*matches)(const InstructionText&);
  Devices native;                              // These have the instruction, and it is left alone.
  Rewrite (*rewrite)(const InstructionText&);  // Null when nothing can stand in for it.

  [[nodiscard]] bool covers(std::string_view opcode) const {
    return std::ranges::find(opcodes, opcode) != opcodes.end();
  }
};

using In = const InstructionText&;

bool always(In /*instruction*/) { return true; }

bool is_256_bits(In i) {
  const auto has_type = [&](const std::string& bits) {
    return i.has("b" + bits) || i.has("u" + bits) || i.has("s" + bits) || i.has("f" + bits);
  };
  return (i.has("v8") && has_type("32")) || (i.has("v4") && has_type("64"));
}

// The first rule that matches an instruction decides.
constexpr std::array kRules{
    Rule{{"cvt"}, [](In i) { return i.has("rs"); }, {100, 109}, nullptr},
    Rule{{"cvt"},
         [](In i) { return i.has("e2m1x2") || i.has("e2m3x2") || i.has("e3m2x2"); },
         {100},
         rewrite_minifloat_conversion},
    Rule{{"cvt"},
         [](In i) { return (i.has("e4m3x2") || i.has("e5m2x2")) && i.has("bf16x2"); },
         {100},
         rewrite_minifloat_conversion},
    Rule{{"cvt"}, [](In i) { return i.has("e4m3x2") || i.has("e5m2x2"); }, {89}, rewrite_minifloat_conversion},
    Rule{{"cvt"}, [](In i) { return i.has("ue8m0x2"); }, {100}, rewrite_ue8m0_conversion},
    Rule{{"ld", "st"}, is_256_bits, {100}, rewrite_wide_access},
    Rule{{"st"}, [](In i) { return i.has("bulk"); }, {100}, rewrite_bulk_zeroing},
    Rule{{"add", "sub", "fma"},
         [](In i) { return i.has("f32") && (i.has("f16") || i.has("bf16")); },
         {100},
         rewrite_mixed_precision},
    Rule{{"add", "sub", "mul", "fma"}, [](In i) { return i.has("f32x2"); }, {100}, rewrite_packed_f32},
    Rule{{"min", "max"},
         [](In i) { return i.has("f32") && i.operands.size() == 4; },
         {100},
         rewrite_three_input_extremum},
    Rule{{"redux"}, [](In i) { return i.has("f32"); }, {100, 109}, rewrite_f32_reduction},
    Rule{{"cp"}, [](In i) { return i.has("cta_group::2"); }, {100, 119}, nullptr},
    Rule{{"cp"}, [](In i) { return i.has("tile::gather4") || i.has("tile::scatter4"); }, {100}, nullptr},
    Rule{{"cp"}, [](In i) { return i.has("cta_group::1"); }, {100, 119}, rewrite_single_cta_copy},
    Rule{{"tcgen05"}, always, {100, 119}, nullptr},
    Rule{{"clusterlaunchcontrol"}, always, {100}, nullptr},
    Rule{{"mma"}, [](In i) { return i.has("block_scale") || i.has_prefixed("kind::"); }, {120}, nullptr},
    Rule{{"ldmatrix", "stmatrix"}, [](In i) { return i.has("b8") || i.has("b8x16"); }, {100}, nullptr},
    Rule{{"wgmma"}, always, {90, 90}, nullptr},
};

bool has_rules(std::string_view opcode) {
  return std::ranges::any_of(kRules, [&](const Rule& rule) { return rule.covers(opcode); });
}

// Null when the device has the instruction.
const Rule* rule_for(const InstructionText& instruction, int gpu_architecture) {
  for (const Rule& rule : kRules) {
    if (!rule.covers(instruction.opcode) || !rule.matches(instruction)) continue;
    return gpu_architecture >= rule.native.first && gpu_architecture <= rule.native.last ? nullptr : &rule;
  }
  return nullptr;
}

// Gives the statements a scope for their scratch names, and jumps over them when the guard is false.
std::string scoped(const std::string& statements, const std::optional<Operand>& guard) {
  const std::string body =
      guard ? fmt::format("@{}{} bra #skip; {} #skip:", guard->negated ? "" : "!", guard->name, statements)
            : statements;
  std::string result = "{ ";
  for (const char c : body) {
    if (c == '#') {
      result += "$fp4check_";
    } else {
      result += c;
    }
  }
  return result + " }";
}

std::string replacement_of(const InstructionText& instruction, const Rule& rule, int gpu_architecture) {
  const Rewrite statements = rule.rewrite == nullptr ? std::nullopt : rule.rewrite(instruction);
  if (!statements) {
    throw CannotCheck(fmt::format("{}{} for sm_{}: {}; check the kernel on a GPU that has this instruction",
                                  kCannotLower, instruction.name(), gpu_architecture,
                                  rule.rewrite == nullptr ? "nothing on this GPU can stand in for it"
                                                          : "its modifiers or operands are of no known form"));
  }
  // The replacement is one line, so it is padded to keep the numbers of the lines after it.
  return scoped(*statements, instruction.guard) + std::string(std::ranges::count(instruction.whole, '\n'), '\n');
}

std::string retargeted(std::string_view ptx, int gpu_architecture) {
  const std::string_view name = find_target(ptx);
  std::string result(ptx);
  if (name.empty()) return result;
  return result.replace(name.data() - ptx.data(), name.size(), "sm_" + full_target(gpu_architecture));
}

}  // namespace

std::string full_target(int gpu_architecture) {
  return fmt::format("{}{}", gpu_architecture, gpu_architecture >= 90 ? "a" : "");
}

LoweredPtx lower_ptx(std::string_view ptx, int gpu_architecture) {
  const std::string source = retargeted(ptx, gpu_architecture);
  std::string text;
  std::set<std::string> lowered;
  const char* copied = source.data();
  Lexer lexer(source);
  while (const std::optional<InstructionText> instruction = next_instruction(lexer, has_rules)) {
    const Rule* rule = rule_for(*instruction, gpu_architecture);
    if (rule == nullptr) continue;
    text.append(copied, instruction->whole.begin()).append(replacement_of(*instruction, *rule, gpu_architecture));
    copied = instruction->whole.end();
    lowered.insert(instruction->name());
  }
  text.append(copied, source.data() + source.size());
  return {.text = std::move(text), .lowered = {lowered.begin(), lowered.end()}};
}

}  // namespace fp4check::ptx
