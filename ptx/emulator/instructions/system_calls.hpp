// The functions that the driver gives to device code: those behind printf and assert.
#pragma once

#include <string_view>
#include <vector>

#include "ptx/emulator/decode/decoding.hpp"

namespace fp4check::ptx::emulator {

// False if it knows no such function.
[[nodiscard]] bool call_system(Decoding& d, std::string_view name, const std::vector<Operand>& results,
                               const std::vector<Operand>& arguments);

}  // namespace fp4check::ptx::emulator
