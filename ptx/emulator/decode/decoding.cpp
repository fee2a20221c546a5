#include "ptx/emulator/decode/decoding.hpp"

#include <algorithm>
#include <string>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/special_registers.hpp"

namespace fp4check::ptx::emulator {

void Decoding::decode(const Instruction& instruction, void (*function)(Decoding&)) {
  // The state is saved, since a call instruction decodes its callee's instructions from within `function`.
  const Instruction* outer = std::exchange(instruction_, &instruction);
  const U64 outer_used = std::exchange(used_, 0);
  function(*this);
  if (static_cast<std::size_t>(std::popcount(used_)) != operand_count()) throw Unsupported("an operand too many");
  instruction_ = outer;
  used_ = outer_used;
}

bool Decoding::has(std::string_view modifier) const {
  return std::ranges::count(instruction_->modifiers, modifier) > 0;
}

std::ptrdiff_t Decoding::position_of(std::string_view modifier) const {
  return std::ranges::find(instruction_->modifiers, modifier) - instruction_->modifiers.begin();
}

int Decoding::which(std::initializer_list<std::string_view> modifiers) const {
  const auto* found = std::ranges::find_if(modifiers, [this](std::string_view modifier) { return has(modifier); });
  return found == modifiers.end() ? -1 : static_cast<int>(found - modifiers.begin());
}

Space Decoding::space(int index) const {
  for (const std::string_view modifier : instruction_->modifiers) {
    const std::optional<Space> named = space_named(modifier);
    if (named && index-- == 0) return *named;
  }
  return Space::kGeneric;
}

const Operand& Decoding::operand(std::size_t index) {
  if (index >= operand_count()) throw Unsupported("an operand too few");
  used_ |= U64{1} << index % 64;
  return instruction_->operands[index];
}

std::span<const Operand> Decoding::items(std::size_t index) {
  const Operand& whole = operand(index);
  const Binding* named =
      whole.kind == Operand::Kind::kName && !whole.is_sink() ? surroundings.find(whole.name) : nullptr;
  if (named != nullptr && named->kind == Binding::Kind::kVector) return named->elements;
  return whole.items.empty() ? std::span(&whole, 1) : std::span(whole.items);
}

void Decoding::ignore_from(std::size_t index) {
  for (; index < operand_count(); ++index) operand(index);
}

const Type* Decoding::register_type(const Operand& operand) {
  const Binding* found =
      operand.kind == Operand::Kind::kName && !operand.is_sink() ? surroundings.find(operand.name) : nullptr;
  return found != nullptr && found->kind == Binding::Kind::kRegister ? found->variable->type : nullptr;
}

const Binding& Decoding::binding(const Operand& operand, Binding::Kind kind) {
  const Binding* found = operand.kind == Operand::Kind::kName ? surroundings.find(operand.name) : nullptr;
  if (found == nullptr || found->kind != kind) throw Unsupported("an operand of the wrong kind");
  if (kind == Binding::Kind::kRegister && found->variable->type->bits > 64) throw Unsupported("a register of 128 bits");
  return *found;
}

Value Decoding::source(const Operand& operand, const Type& type) {
  if (operand.kind == Operand::Kind::kList && operand.items.size() == 1) return source(operand.items.front(), type);
  if (operand.kind == Operand::Kind::kList || operand.kind == Operand::Kind::kPair)
    throw Unsupported("a list for one value");
  if (operand.kind != Operand::Kind::kName) return constant(bits_of(operand, type), type.is_wide());
  const Binding* found = surroundings.find(operand.name);
  if (found != nullptr && found->kind != Binding::Kind::kVariable) found = &binding(operand, Binding::Kind::kRegister);
  Value value = found != nullptr ? found->value : read_special_register(*this, operand.name);
  if (operand.value != 0) {
    value = apply([](U64 base, U64 offset) { return base + offset; }, widened(value, false), wide(operand.value));
  }
  if (operand.negated) value = apply([](U32 holds) { return ~holds; }, value);
  if (type.is_wide() && !value.is_wide() && register_type(operand) != nullptr)
    throw Unsupported("an operand of the wrong width");
  return type.is_wide() ? widened(value, false) : narrowed(value);
}

std::array<Value, 2> Decoding::halves(std::size_t index) {
  const std::span<const Operand> parts = items(index);
  const Type& half = type_named("b64");
  if (parts.size() == 2) return {source(parts[0], half), source(parts[1], half)};
  const Type* type = parts.size() == 1 ? register_type(parts[0]) : nullptr;
  if (type == nullptr || type->bits != 128) throw Unsupported("an operand of the wrong width");
  const Binding& whole = *surroundings.find(parts[0].name);
  return {whole.value, whole.high};
}

void Decoding::result_halves(const std::array<Value, 2>& values) {
  const std::span<const Operand> parts = items(0);
  for (std::size_t i = 0; i < 2; ++i) {
    parts.size() == 2 ? result(parts[i], values[i], type_named("b64")) : assign(halves(0)[i], values[i]);
  }
}

Address Decoding::address(std::size_t index, Space space) {
  const Operand& whole = operand(index);
  Value base = wide(0);
  if (whole.kind == Operand::Kind::kName) {
    const Binding* found = surroundings.find(whole.name);
    const bool is_variable = found != nullptr && found->kind == Binding::Kind::kVariable;
    base = is_variable ? found->value : binding(whole, Binding::Kind::kRegister).value;
    if (is_variable && found->space == Space::kShared) space = Space::kShared;
  } else if (whole.kind != Operand::Kind::kInteger) {
    throw Unsupported("a list for an address");
  }
  if (space == Space::kShared) return {space, narrowed(base), whole.value};
  if (space == Space::kLocal && !base.is_wide()) base = apply([](U32 offset) { return kLocalWindow | offset; }, base);
  if (space == Space::kGlobal || space == Space::kConst) return {Space::kGlobal, widened(base, false), whole.value};
  return {Space::kGeneric, widened(base, false), whole.value};
}

Value Decoding::extended(Value value, const Type& type) {
  if (type.bits >= 32 || value.bits < type.bits + (type.is_signed() ? 0 : 1)) return value;
  if (type.is_signed()) {
    return apply([](U32 bits, U32 spare) { return static_cast<S32>(bits << spare) >> spare; }, value,
                 word(32 - type.bits));
  }
  return {apply([](U32 bits, U32 mask) { return bits & mask; }, value, word((1U << type.bits) - 1)).slot, type.bits};
}

Value Decoding::widened(Value value, bool is_signed) {
  if (value.is_wide()) return value;
  return is_signed ? apply([](S32 bits) { return S64{bits}; }, value)
                   : apply([](U32 bits) { return U64{bits}; }, value);
}

Value Decoding::narrowed(Value value) {
  return value.is_wide() ? apply([](U64 bits) { return static_cast<U32>(bits); }, value) : value;
}

void Decoding::result(const Operand& operand, Value value, const Type& type) {
  if (operand.is_sink()) return;
  const Binding& to = binding(operand, Binding::Kind::kRegister);
  if (to.variable->type->bits > type.bits) value = extended(value, type);
  assign(to.value, to.value.is_wide() ? widened(value, type.is_signed()) : value);
}

Value Decoding::target(const Operand& operand, const Type& type) {
  const Type* own = register_type(operand);
  const bool fits = own != nullptr && own->is_wide() == type.is_wide();
  return fits ? binding(operand, Binding::Kind::kRegister).value : fresh(type.is_wide());
}

}  // namespace fp4check::ptx::emulator
