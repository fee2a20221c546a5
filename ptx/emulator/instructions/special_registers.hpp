#pragma once

#include <string_view>

#include "ptx/emulator/decode/builder.hpp"

namespace fp4check::ptx::emulator {

// Throws Unsupported for a name that it does not know.
[[nodiscard]] Value read_special_register(Builder& builder, std::string_view name);

}  // namespace fp4check::ptx::emulator
