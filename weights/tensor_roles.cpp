#include "weights/tensor_roles.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "weights/float_matrix.hpp"
#include "weights/namings.hpp"

namespace fp4check {
namespace {

// Whether the last part of its name has one of these words, as "a.down_proj_bias" has "bias".
bool is_called(const ModelTensor& tensor, std::initializer_list<std::string_view> words) {
  std::string padded = "_";
  for (const unsigned char letter : tensor.name.substr(module_of(tensor.name).size()) + "_")
    padded += std::isalpha(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
  return std::ranges::any_of(
      words, [&padded](std::string_view word) { return padded.find("_" + std::string(word) + "_") != padded.npos; });
}

bool is_called_scale(const ModelTensor& tensor) {
  return is_called(tensor, {"scale", "scales", "wscales", "blockscale", "absmax", "zero", "zeros", "qzeros", "wzeros"});
}

// Indices, masks and complex numbers have the other types that are not floats.
bool has_quantised_type(const ModelTensor& tensor) {
  return !holds_floats(tensor) && tensor.dtype != "BOOL" && tensor.dtype != "I64" && tensor.dtype != "U64" &&
         tensor.dtype != "C64";
}

template <typename Predicate>
bool any_in_module_of(const ModelTensor& tensor, const Model& model, Predicate holds) {
  const std::string module = module_of(tensor.name);
  for (auto other = model.lower_bound(module); other != model.end() && other->first.starts_with(module); ++other) {
    if (other->first != tensor.name && holds(other->second)) return true;
  }
  return false;
}

}  // namespace

// A .npy array is named after its file, which says nothing of its role.
bool holds_bias(const ModelTensor& tensor) { return !tensor.file->is_npy && is_called(tensor, {"bias", "biases"}); }

bool holds_scales(const ModelTensor& tensor, const Model& model) {
  if (const std::size_t word = tensor.name.find("scale", module_of(tensor.name).size()); word != std::string::npos) {
    const std::string stem = tensor.name.substr(0, std::max(word, std::size_t{1}) - 1);
    if (model.contains(stem) || model.contains(stem + "_packed")) return true;
  }
  return is_called_scale(tensor) && (has_quantised_type(tensor) || any_in_module_of(tensor, model, has_quantised_type));
}

bool holds_experts(const ModelTensor& tensor) {
  return tensor.name.find("expert") != std::string::npos || tensor.name.find("_exps") != std::string::npos;
}

// The first projection has twice the outputs that the second has inputs.
bool holds_transposed_experts(const ModelTensor& tensor, const Model& model) {
  const ModelTensor* up = find_tensor(model, module_of(tensor.name) + "gate_up_proj");
  const ModelTensor* down = find_tensor(model, module_of(tensor.name) + "down_proj");
  if (up == nullptr || down == nullptr || (up != &tensor && down != &tensor) || !is_stack(*up) || !is_stack(*down))
    return false;
  return holds_floats(*up) && holds_floats(*down) && up->shape[1] == down->shape[2] &&
         up->shape[2] == 2 * down->shape[1];
}

bool holds_quantised_weights(const ModelTensor& tensor, const Model& model) {
  if (!has_quantised_type(tensor) || tensor.bytes.empty() || holds_bias(tensor) || holds_scales(tensor, model))
    return false;
  if (parts_of(tensor, model)) return true;
  // GGUF has types of their own for all that is quantised.
  if (tensor.file->is_gguf) return tensor.dtype != "I8" && tensor.dtype != "I16" && tensor.dtype != "I32";
  if (tensor.shape.size() < 2 || is_called(tensor, {"mask", "ids", "idx", "index", "indices"})) return false;
  // Packed values may have their scales in a shard that was not given. FP8 needs none, and is then a plain float.
  const bool may_be_packed =
      tensor.dtype == "U8" || (!tensor.dtype.starts_with("F8") && is_called(tensor, {"weight", "qweight", "qdata"}));
  return may_be_packed || any_in_module_of(tensor, model, is_called_scale);
}

}  // namespace fp4check
