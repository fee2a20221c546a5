#include "ptx/emulator/module.hpp"

#include <algorithm>
#include <cstring>

#include "ptx/emulator/decode/float_codes.hpp"
#include "ptx/emulator/errors.hpp"

namespace fp4check::ptx::emulator {

Module::Module(std::string ptx, GlobalMemory& memory) : text_(std::move(ptx)), syntax_(parse(text_)) {
  constexpr U64 kMostVariableBytes = U64{1} << 30;
  U64 bytes = 0;
  std::vector<const Variable*> defined;
  for (const Variable& variable : syntax_.variables) {
    if (variable.is_extern || (variable.space != Space::kGlobal && variable.space != Space::kConst)) continue;
    bytes += variable.size;
    if (bytes > kMostVariableBytes) throw Unsupported("more than 1 GB of variables");
    const std::string name = "the variable " + variable_name(variable.name);
    const Region& region = variable.space == Space::kConst ? memory.allocate_constant(name, variable.size)
                                                           : memory.allocate(name, variable.size, true);
    if (!addresses_.emplace(variable.name, region.begin).second)
      throw Unsupported("a second " + std::string(variable.name));
    defined.push_back(&variable);
  }
  for (const Variable* variable : defined) initialise(*variable, *memory.find(address_of(variable->name), 0));
  for (const Function& function : syntax_.functions) {
    if (function.is_entry && function.has_body) kernels_.push_back(decode_kernel(syntax_, function, addresses_));
  }
}

void Module::initialise(const Variable& variable, const Region& region) const {
  const auto size = static_cast<std::size_t>(variable.type->bytes());
  for (std::size_t i = 0; i < variable.initial.size(); ++i) {
    const Operand& value = variable.initial[i];
    const bool is_address = value.kind == Operand::Kind::kName;
    // No kernel that calls through a pointer is run, so a function needs no true address.
    const bool is_function = is_address && std::ranges::count(syntax_.functions, value.name, &Function::name) > 0;
    if (is_address && !is_function && address_of(value.name) == 0)
      throw Unsupported("the address of " + std::string(value.name) + " as data");
    U64 bits = is_address ? address_of(value.name) + value.value : bits_of(value, *variable.type);
    if (is_function) bits = 1;
    std::memcpy(region.bytes + i * size, &bits, std::min(size, sizeof bits));
  }
}

const Kernel* Module::find_kernel(std::string_view name) const {
  const auto kernel = std::ranges::find(kernels_, name, &Kernel::name);
  return kernel == kernels_.end() ? nullptr : &*kernel;
}

U64 Module::address_of(std::string_view variable) const {
  const auto found = addresses_.find(variable);
  return found == addresses_.end() ? 0 : found->second;
}

}  // namespace fp4check::ptx::emulator
