// Blackwell's new loads, stores and copies.
#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "ptx/lowering/rewrites.hpp"

namespace fp4check::ptx {
namespace {

constexpr std::size_t kHalfBytes = 16;

std::optional<std::string_view> between(std::string_view operand, char open, char close) {
  if (operand.size() < 2 || operand.front() != open || operand.back() != close) return std::nullopt;
  return operand.substr(1, operand.size() - 2);
}

// Puts `[base]` or `[base + constant]` into #address.
Rewrite load_address(std::string_view operand, int bits) {
  const std::optional<std::string_view> address = between(operand, '[', ']');
  if (!address) return std::nullopt;
  const std::size_t sign = std::min(address->find_first_of("+-"), address->size());
  const std::string_view base = address->substr(0, sign);
  // A shared address may be in a register of either width, which only cvt takes; only mov takes a variable's name.
  const bool either_width = bits == 32 && base.find('%') != std::string_view::npos;
  return fmt::format(".reg .b{0} #address; {1}.u{0} #address, {2}; add.s{0} #address, #address, 0{3}; ", bits,
                     either_width ? "cvt.u32" : "mov", base, address->substr(sign));
}

// The instruction's name at another vector width. Older chips have no L2 eviction priority on ld and st.
std::string narrowed_name(InstructionHead instruction, std::size_t elements) {
  std::erase_if(instruction.modifiers, [](std::string_view modifier) {
    return modifier == "v8" || modifier == "v4" || modifier.starts_with("L2::evict_");
  });
  const auto type = std::ranges::find_if(instruction.modifiers, [](std::string_view modifier) {
    return modifier.ends_with("32") || modifier.ends_with("64");
  });
  if (elements > 1) instruction.modifiers.insert(type, elements == 4 ? "v4" : "v2");
  return instruction.name();
}

}  // namespace

Rewrite rewrite_wide_access(const InstructionText& instruction) {
  const std::vector<std::string>& operands = instruction.operands;
  if (operands.size() != 2 && operands.size() != 3) return std::nullopt;
  const bool is_load = instruction.opcode == "ld";
  const std::size_t per_half = instruction.has("v8") ? 4 : 2;
  const std::size_t element_bytes = kHalfBytes / per_half;
  const std::string policy = operands.size() == 3 ? ", " + operands[2] : "";
  Lexer vector(between(operands[is_load ? 0 : 1], '{', '}').value_or(""));
  std::vector<std::string> elements = read_operand_texts(vector);
  Rewrite code = load_address(operands[is_load ? 1 : 0], 64);
  if (!code || elements.size() != 2 * per_half) return std::nullopt;

  // The halves need only 16-byte alignment. Copying bit 4 of the address to bit 0 makes them fault where the whole
  // would.
  *code += ".reg .b64 #odd; shr.u64 #odd, #address, 4; and.b64 #odd, #odd, 1; or.b64 #address, #address, #odd; ";
  if (is_load) {
    *code += fmt::format(".reg .b{} #unused<8>; ", 8 * element_bytes);
    for (std::size_t i = 0; i < elements.size(); ++i) {
      if (elements[i] == "_") elements[i] = fmt::format("#unused{}", i);
    }
  }

  // A store leaves the memory under a sink as it is, so one with sinks goes element by element.
  const std::size_t step = std::ranges::find(elements, "_") == elements.end() ? per_half : 1;
  const std::string name = narrowed_name(instruction, step);
  for (std::size_t i = 0; i < elements.size(); i += step) {
    if (elements[i] == "_") continue;
    const std::string data =
        step == 1 ? elements[i] : fmt::format("{{{}}}", fmt::join(std::span(elements).subspan(i, step), ", "));
    const std::string address = fmt::format("[#address+{}]", i * element_bytes);
    *code += fmt::format("{} {}, {}{}; ", name, is_load ? data : address, is_load ? address : data, policy);
  }
  return code;
}

Rewrite rewrite_bulk_zeroing(const InstructionText& instruction) {
  if (instruction.operands.size() != 3) return std::nullopt;
  const bool shared = instruction.has_prefixed("shared");
  const int bits = shared ? 32 : 64;
  const Rewrite address = load_address(instruction.operands[0], bits);
  if (!address) return std::nullopt;
  return *address + fmt::format(
                        ".reg .b32 #left; .reg .pred #done; cvt.u32.u32 #left, {}; "
                        "#next: setp.lt.u32 #done, #left, 8; @#done bra #end; st{}.b64 [#address], 0; "
                        "add.s{} #address, #address, 8; sub.u32 #left, #left, 8; bra #next; #end:",
                        instruction.operands[1], shared ? ".shared" : "", bits);
}

// A group of one block is what a copy means on Hopper.
Rewrite rewrite_single_cta_copy(const InstructionText& instruction) {
  InstructionText plain = instruction;
  std::erase(plain.modifiers, "cta_group::1");
  return fmt::format("{} {};", plain.name(), fmt::join(plain.operands, ", "));
}

}  // namespace fp4check::ptx
