// The planted kernels for float activations, several tokens and MX formats.
#pragma once

#include <optional>
#include <string_view>

#include "tests/faults/catalogue.hpp"

namespace fp4check::planted::family {

std::optional<Entry> find_cpu_kernel(std::string_view name);
std::optional<Entry> find_cuda_kernel(std::string_view name);

}  // namespace fp4check::planted::family
