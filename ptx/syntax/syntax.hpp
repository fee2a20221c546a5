// A PTX module as it is written. Its names are views of the text, which must outlive it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/syntax/source_map.hpp"
#include "ptx/syntax/types.hpp"

namespace fp4check::ptx {

enum class Space : std::uint8_t { kGeneric, kGlobal, kShared, kLocal, kConst, kParam, kRegister };

// Nothing if the word, given without its dot, names no state space.
[[nodiscard]] std::optional<Space> space_named(std::string_view word);

struct Operand {
  enum class Kind : std::uint8_t {
    kName,     // A register, variable or label, plus `value`.
    kInteger,  // `value` is the number.
    kSingle,   // `value` holds the bits of a float.
    kDouble,   // `value` holds the bits of a double.
    kList,     // {a, b}, or a call's (a, b).
    kPair,     // d|p
  };
  Kind kind = Kind::kInteger;
  bool negated = false;
  std::string_view name;
  std::uint64_t value = 0;
  std::vector<Operand> items;

  bool is_sink() const { return kind == Kind::kName && name == "_"; }
};

struct Instruction {
  std::string_view opcode;
  std::vector<std::string_view> modifiers;  // Without their dots, and without the types.
  std::vector<const Type*> types;
  std::string_view spelling;  // The opcode with all that follows it, for messages.
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  Place place = 0;
};

struct Variable {
  std::string_view name;
  Space space = Space::kRegister;
  const Type* type = nullptr;
  std::uint64_t size = 0, alignment = 1;  // In bytes. An array of unknown size has none.
  std::uint64_t range = 0;                // 8 for %r<8>.
  std::uint64_t elements = 1;             // 4 for .v4.
  bool is_extern = false;
  std::vector<Operand> initial;
};

struct Statement;

struct Scope {
  std::vector<Variable> variables;
  std::vector<Statement> statements;
};

struct Statement {
  enum class Kind : std::uint8_t { kInstruction, kLabel, kTargets, kScope };
  Kind kind = Kind::kInstruction;
  std::string_view label;
  Instruction instruction;  // For kTargets, its operands are the labels.
  Scope scope;
};

struct Function {
  std::string_view name;
  bool is_entry = false, has_body = false;
  std::vector<Variable> results, parameters;
  std::uint64_t max_threads = 1024;
  std::uint64_t required_threads = 0;
  std::array<std::uint32_t, 3> required_cluster{};
  Scope body;
  std::string unsupported;  // If not empty, what kept it from being read. It then has an empty body.
};

struct Syntax {
  std::string_view target;  // Such as "sm_100a".
  bool has_pairs = false;   // Some instruction has .cta_group::2.
  std::vector<Variable> variables;
  std::vector<Function> functions;
  SourceMap sources;
};

// Throws Unsupported, with the line, for text outside functions that it cannot read.
[[nodiscard]] Syntax parse(std::string_view text);

}  // namespace fp4check::ptx
