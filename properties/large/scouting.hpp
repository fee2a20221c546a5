// Finds the shapes that a kernel's host code looks out for, from the numbers that it compares sizes with.
#pragma once

#include "properties/judge.hpp"

namespace fp4check {

// Empty unless the kernel was built with coverage. Its calls here are not judged.
[[nodiscard]] std::vector<Shape> compared_shapes(Judge& judge);

}  // namespace fp4check
