// Lets a library load though it imports CUDA functions that the emulator lacks. Only a call of one ends the check.
#pragma once

#include <string>

namespace fp4check::worker {

// Defines the function that the loader's error names. False if the error is of another kind.
[[nodiscard]] bool supply_missing_function(const std::string& error);

}  // namespace fp4check::worker
