// Reads a matrix that a checkpoint holds quantised.
#pragma once

#include <cstdint>

#include "weights/model_files.hpp"
#include "weights/weights.hpp"

namespace fp4check {

// Matrix `index` of `values`, which has parts, has two axes or is a stack, and is not empty. Checks its scales, unless
// they lie among the values. Leaves the name empty.
[[nodiscard]] StoredLayer open_quantised(const ModelTensor& values, std::int64_t index, const Model& model,
                                         const WeightOptions& options);

}  // namespace fp4check
