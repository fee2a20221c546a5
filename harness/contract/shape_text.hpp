// Shapes as people write them.
#pragma once

#include <string_view>
#include <vector>

#include "reference/problem.hpp"

namespace fp4check {

// Reads "128x256x1". An InputError begins with `origin`.
[[nodiscard]] Shape parse_shape(std::string_view text, std::string_view origin);

// Reads a file of them: a table, lines such as "m: 128; k: 256; l: 1", or lines of MxKxL. docs/checking.md has the
// rules. Each shape comes once, and there is at least one.
[[nodiscard]] std::vector<Shape> parse_shape_list(std::string_view bytes, std::string_view origin);

}  // namespace fp4check
