// Matrices that a checkpoint holds in NVFP4: which tensors make up each, and what they mean.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weights/model_files.hpp"
#include "weights/weights.hpp"

namespace fp4check {

// "a.b." for "a.b.weight"
[[nodiscard]] std::string module_of(const std::string& name);

// "a.weight" for "a.weight_packed" and for itself. The names of its scales start with this.
[[nodiscard]] std::string weight_name_of(std::string_view name);

// Whether type and name say that these are packed E2M1 values. Their scales may yet be missing.
[[nodiscard]] bool holds_nvfp4_values(const ModelTensor& tensor, const Model& model);

// Matrix `index` of `values`, which has two or three axes and is not empty. Checks its scales. Leaves the name empty.
[[nodiscard]] StoredLayer open_nvfp4(const ModelTensor& values, std::int64_t index, const Model& model,
                                     const WeightOptions& options);

}  // namespace fp4check
