// The scale of a whole quantised matrix.
#pragma once

#include "weights/namings.hpp"
#include "weights/weights.hpp"

namespace fp4check {

// What multiplies matrix `index` of `values`, whether the file stores that or its inverse; 1 if it needs none.
[[nodiscard]] float global_scale_of(const ModelTensor& values, std::int64_t index, const Parts& parts,
                                    const Model& model, std::optional<GlobalScale> use);

}  // namespace fp4check
