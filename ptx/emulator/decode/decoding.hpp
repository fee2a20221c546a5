// One instruction on its way into a kernel: all that the function in its row of the table needs.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "ptx/emulator/decode/builder.hpp"
#include "ptx/emulator/decode/float_codes.hpp"
#include "ptx/emulator/decode/names.hpp"

namespace fp4check::ptx::emulator {

// What an instruction needs of the function that it stands in.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  // Throws Unsupported for a name that nothing declares. Null for a special register.
  virtual const Binding* find(std::string_view name) = 0;
  virtual U32 return_block() const = 0;
  // Inlines the function. False if it has no body.
  virtual bool call(std::string_view function, const std::vector<Operand>& results,
                    const std::vector<Operand>& arguments) = 0;
};

struct Address {
  Space space = Space::kGeneric;  // Shared, global or generic: all others are reached as generic.
  Value base;
  U64 offset = 0;
};

// Members throw Unsupported for operands that do not fit.
class Decoding : public Builder {
 public:
  Decoding(Surroundings& around, Kernel& target) : surroundings(around), kernel(target), carry(fresh(false)) {}

  Surroundings& surroundings;
  Kernel& kernel;
  const Value carry;

  // Runs the row's function, and refuses the instruction if that leaves an operand unread.
  void decode(const Instruction& instruction, void (*function)(Decoding&));

  std::string_view opcode() const { return instruction_->opcode; }
  bool has(std::string_view modifier) const;
  // Among its modifiers; past them all if it lacks that one.
  std::ptrdiff_t position_of(std::string_view modifier) const;
  // The index of the first of them that it has, or -1.
  int which(std::initializer_list<std::string_view> modifiers) const;
  const Type& type(std::size_t index = 0) const { return *instruction_->types.at(index); }
  std::size_t type_count() const { return instruction_->types.size(); }
  // Generic if it names no space at that position.
  Space space(int index = 0) const;
  int vector_size() const { return 1 << (which({"v2", "v4", "v8"}) + 1); }

  std::size_t operand_count() const { return instruction_->operands.size(); }
  const Operand& operand(std::size_t index);
  // The operands of a vector or a pair, or else the operand alone.
  std::span<const Operand> items(std::size_t index);
  void ignore_from(std::size_t index);
  // Null unless it names a register.
  const Type* register_type(const Operand& operand);
  const Binding& binding(const Operand& operand, Binding::Kind kind);

  // Bits above those of a type of 8 or 16 mean nothing.
  Value source(const Operand& operand, const Type& type);
  Value source(std::size_t index, const Type& type) { return source(operand(index), type); }
  Value source(std::size_t index) { return source(index, type()); }
  // Extended to 32 bits as the type's sign says.
  Value integer(std::size_t index, const Type& type) { return extended(source(index, type), type); }
  Value integer(std::size_t index) { return integer(index, type()); }
  Value word_at(std::size_t index) { return source(index, type_named("b32")); }
  Value predicate(std::size_t index) { return source(index, type_named("pred")); }
  // Of a register of 128 bits, or of a list of two of 64.
  std::array<Value, 2> halves(std::size_t index);
  Address address(std::size_t index, Space space);

  Value extended(Value value, const Type& type);
  Value widened(Value value, bool is_signed);
  Value narrowed(Value value);

  // Extends the value if the register is larger than the type. No source may be read after this.
  void result(const Operand& operand, Value value, const Type& type);
  void result(Value value, const Type& type) { result(operand(0), value, type); }
  void result(Value value) { result(value, type()); }
  void result_halves(const std::array<Value, 2>& values);
  // Where an operation with several results can put that one; `result` must follow.
  Value target(const Operand& operand, const Type& type);

 private:
  const Instruction* instruction_ = nullptr;
  U64 used_ = 0;
};

}  // namespace fp4check::ptx::emulator
