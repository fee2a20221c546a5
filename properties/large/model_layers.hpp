// The linear layers of well-known models. Libraries keep tuned paths for these shapes.
#pragma once

#include <vector>

#include "reference/problem.hpp"

namespace fp4check {

// Each once, for one token: first the whole layers, then their parts on 2, 4 and 8 GPUs.
[[nodiscard]] std::vector<Shape> model_layers();

}  // namespace fp4check
