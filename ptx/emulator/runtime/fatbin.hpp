// Finds PTX in the container that nvcc embeds in host code.
#pragma once

#include <string>

namespace fp4check::ptx::emulator {

// The newest that runs on the architecture, such as 90. Takes what host code passes to __cudaRegisterFatBinary.
// Throws Unsupported if there is none that can be read.
[[nodiscard]] std::string ptx_in(const void* wrapper, int architecture);

}  // namespace fp4check::ptx::emulator
