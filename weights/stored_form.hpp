// The format of a quantised matrix and how its bytes lie, as the types and shapes of its tensors tell.
#pragma once

#include <optional>

#include "reference/layout.hpp"
#include "weights/namings.hpp"

namespace fp4check {

struct StoredForm {
  const Format* format = nullptr;
  Shape shape;                      // L counts the matrices of a stack.
  Tiling tiling = Tiling::kLinear;  // Of the scales.
  bool is_transposed = false;       // The bytes of the values and of the scales lie with K first.
  bool is_tiled_as_one = false;     // The tiles run on from one matrix into the next.
};

// For `values` that have two axes or are a stack, and are not empty. `tiling` is the user's word, if any.
[[nodiscard]] StoredForm form_of(const ModelTensor& values, const Parts& parts, const Model& model,
                                 std::optional<Tiling> tiling);

}  // namespace fp4check
