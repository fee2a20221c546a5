// Shapes as people write them.
#pragma once

#include <string_view>

#include "reference/problem.hpp"

namespace fp4check {

// Reads "128x256x1". An InputError begins with `origin`.
[[nodiscard]] Shape parse_shape(std::string_view text, std::string_view origin);

}  // namespace fp4check
