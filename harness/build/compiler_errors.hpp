// Reading what a failed build printed.
#pragma once

#include <string>
#include <string_view>

namespace fp4check {

// The line of a compiler's, linker's or ninja's output that says what went wrong first.
[[nodiscard]] std::string first_error(std::string_view output);

}  // namespace fp4check
