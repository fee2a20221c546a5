// From a parsed entry to a kernel that can run.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {

using VariableAddresses = std::map<std::string_view, U64>;  // Of a module's global and constant variables.

// Throws Unsupported, with the instruction and its source line. The kernel refers to the syntax's source map.
[[nodiscard]] Kernel decode_kernel(const Syntax& syntax, const Function& entry, const VariableAddresses& addresses);

// Demangles a symbol, and drops its namespaces and its function's name.
[[nodiscard]] std::string variable_name(std::string_view symbol);

}  // namespace fp4check::ptx::emulator
