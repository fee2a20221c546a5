// Which tensors make up a quantised matrix, under each producer's names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "weights/model_files.hpp"

namespace fp4check {

// By the names of the values and of their block scales.
enum class Naming : std::uint8_t {
  kModelOptimizer,     // X and X_scale; for fused experts, X and X_weight_scale
  kCompressedTensors,  // X_packed and X_scale
  kPlain,              // weight and scale
  kMlx,                // weight and scales
  kTorchao,            // _X_qdata and _X_scale
  kGptOss,             // X_blocks and X_scales, or X.blocks and X.scales
  kGguf,               // X holds both
};

// The names that a producer gives the other tensors of a matrix, whether or not the model has them.
struct Parts {
  Naming naming;
  std::string scales;
  std::string factor, divisor;      // Global scales.
  bool needs_global_scale = false;  // If it is NVFP4.
};

// Nothing unless these are the values of NVFP4, MXFP4 or MXFP8. Their other parts may yet be missing or damaged.
[[nodiscard]] std::optional<Parts> parts_of(const ModelTensor& values, const Model& model);

// As gpt-oss stores its values: the last axis is the 16 bytes of one block.
[[nodiscard]] bool has_block_axis(const ModelTensor& tensor);

// Whether it is several matrices along its first axis.
[[nodiscard]] bool is_stack(const ModelTensor& tensor);

// "a.b." for "a.b.weight"
[[nodiscard]] std::string module_of(const std::string& name);

// The name that a tensor had before it was quantised: "a.weight" for "a.weight_packed", and for itself.
[[nodiscard]] std::string weight_name_of(const std::string& name);

}  // namespace fp4check
