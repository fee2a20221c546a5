// CUPTI, loaded only when it is needed. Everything here throws CannotCheck.
#pragma once

#include <cupti.h>

// The function of that name, with its own type.
#define FP4CHECK_CUPTI(name) reinterpret_cast<decltype(&(name))>(::fp4check::worker::cupti_function(#name))

namespace fp4check::worker {

[[nodiscard]] void* cupti_function(const char* name);

void require(CUptiResult result);

}  // namespace fp4check::worker
