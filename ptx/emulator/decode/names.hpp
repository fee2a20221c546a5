// What the names of a function stand for, scope by scope.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/emulator/decode/builder.hpp"

namespace fp4check::ptx::emulator {

struct Binding {
  enum class Kind : U8 { kRegister, kVector, kVariable, kLabel, kTargets };
  Kind kind = Kind::kRegister;
  const Variable* variable = nullptr;
  Value value;                     // A register, or a variable's address as a constant.
  Space space = Space::kRegister;  // Where the variable really lies: the parameters of a call are local.
  Value high;                      // The upper half of a register of 128 bits.
  U32 block = 0;
  const std::vector<Operand>* targets = nullptr;
  std::vector<Operand> elements;  // The names of a vector's registers, such as v.x.
};

class Names {
 public:
  explicit Names(Builder& builder) : builder_(builder) {}

  void open() { scopes_.emplace_back(); }
  void close() { scopes_.pop_back(); }
  void bind(std::string_view name, const Binding& binding);
  // A range, such as %r<8>, gets each of its registers on first use.
  void declare_register(const Variable& variable);
  // Null if no open scope has it.
  const Binding* find(std::string_view name);

 private:
  struct Scope {
    std::unordered_map<std::string_view, Binding> bindings;
    std::vector<const Variable*> ranges;
  };

  Binding new_register(const Variable& variable);
  Binding new_vector(Scope& scope, std::string_view name, const Variable& variable);

  Builder& builder_;
  std::deque<std::string> element_names_;
  std::vector<Scope> scopes_;
};

}  // namespace fp4check::ptx::emulator
