// What a tensor of a checkpoint is for, as far as its name, its type and its neighbours tell.
#pragma once

#include "weights/model_files.hpp"

namespace fp4check {

[[nodiscard]] bool holds_bias(const ModelTensor& tensor);

// Whether this tensor scales or shifts a quantised one of any kind, and so is no weight even if it is a float matrix.
[[nodiscard]] bool holds_scales(const ModelTensor& tensor, const Model& model);

[[nodiscard]] bool holds_experts(const ModelTensor& tensor);

// Whether these are fused experts of floats whose shapes show that they are stored [E, K, M], as in Llama 4.
[[nodiscard]] bool holds_transposed_experts(const ModelTensor& tensor, const Model& model);

// Whether it looks like quantised weights, in a form that can be read or not.
[[nodiscard]] bool holds_quantised_weights(const ModelTensor& tensor, const Model& model);

}  // namespace fp4check
