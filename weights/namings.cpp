#include "weights/namings.hpp"

#include "reference/formats/formats.hpp"

namespace fp4check {
namespace {

constexpr std::string_view kPacked = "_packed", kQdata = "_qdata", kBlocks = "blocks";

std::string without(const std::string& name, std::string_view ending) {
  return name.substr(0, name.size() - (name.ends_with(ending) ? ending.size() : 0));
}

bool is_torchao_name(const std::string& name) {
  return name.ends_with(kQdata) && without(name, kQdata).substr(module_of(name).size()).starts_with('_');
}

bool is_gpt_oss_name(const std::string& name) { return name.ends_with("_blocks") || name.ends_with(".blocks"); }

// torchao describes each weight in the file's metadata, as JSON.
bool torchao_mentions(const ModelTensor& values, std::string_view words) {
  const auto found = values.file->metadata.find(weight_name_of(values.name));
  return found != values.file->metadata.end() && found->second.find(words) != std::string::npos;
}

Parts names_for(const ModelTensor& values, const Model& model) {
  const std::string& name = values.name;
  const std::string module = module_of(name);
  if (values.file->is_gguf) return {Naming::kGguf, "", without(name, ".weight") + ".scale"};
  if (has_block_axis(values)) return {Naming::kGptOss, without(name, kBlocks) + "scales"};
  if (is_torchao_name(name)) {
    const std::string stem = without(name, kQdata);
    return {Naming::kTorchao, stem + "_scale", stem + "_per_tensor_scale", "",
            torchao_mentions(values, "\"per_tensor_scale\"")};
  }
  if (name == module + "weight" && values.dtype == "U32") return {Naming::kMlx, module + "scales"};
  if (name == module + "weight" && !model.contains(name + "_scale") && model.contains(module + "scale"))
    return {Naming::kPlain, module + "scale"};
  const bool is_fused = model.contains(name + "_weight_scale") || model.contains(name + "_weight_scale_2");
  const std::string stem = is_fused ? name + "_weight" : without(name, kPacked);
  return {name.ends_with(kPacked) ? Naming::kCompressedTensors : Naming::kModelOptimizer, stem + "_scale",
          stem + "_scale_2", stem + "_global_scale", true};
}

// FP6 takes 24 or 32 bytes for each scale, and 8-bit integers take 32.
bool is_wider_than_fp4(const ModelTensor& values, const ModelTensor& scales) {
  if (scales.dtype == "F8_E4M3" || values.shape.empty() || scales.shape.empty() || values.dtype == "F4") return false;
  const std::size_t count = scales.bytes.size();
  return values.shape.back() != scales.shape.back() &&
         (values.bytes.size() == 24 * count || values.bytes.size() == 32 * count) &&
         values.shape.front() == scales.shape.front();
}

bool can_be_read(const ModelTensor& values, const Parts& parts, const Model& model) {
  if (parts.naming == Naming::kGguf) return values.dtype == "MXFP4" || values.dtype == "NVFP4";
  if (parts.naming == Naming::kGptOss) return true;
  const ModelTensor* scales = find_tensor(model, parts.scales);
  const std::string scale_type = scales != nullptr ? scales->dtype : "";
  // MLX's integers have float scales. What a global scale would mean there is not settled.
  if (parts.naming == Naming::kMlx)
    return scale_type == "U8" && !model.contains(module_of(values.name) + "global_scale");
  const bool is_torchao = parts.naming == Naming::kTorchao,
             has_exponents = scale_type == "F8_E8M0" || scale_type == "U8";
  if (values.dtype == "F8_E4M3") {
    // Other kinds of FP8 have a scale for a row, or for 128 elements or more.
    return scales == nullptr ? is_torchao
                             : has_exponents && values.bytes.size() <= 2 * kMxfp8.block_size * scales->bytes.size();
  }
  if (scales != nullptr && is_wider_than_fp4(values, *scales)) return false;
  if (values.dtype == "I8" || (values.dtype == "U8" && parts.naming == Naming::kPlain)) return scale_type == "F8_E8M0";
  if (values.dtype != "U8") return values.dtype == "F4";
  if (is_torchao)
    return !torchao_mentions(values, "\"fp6") && (scales == nullptr || has_exponents || scale_type == "F8_E4M3");
  return scales != nullptr || parts.scales.ends_with("weight_scale");
}

}  // namespace

std::optional<Parts> parts_of(const ModelTensor& values, const Model& model) {
  Parts parts = names_for(values, model);
  return can_be_read(values, parts, model) ? std::optional(std::move(parts)) : std::nullopt;
}

bool has_block_axis(const ModelTensor& tensor) {
  return tensor.dtype == "U8" && is_gpt_oss_name(tensor.name) && tensor.shape.size() >= 3 &&
         tensor.shape.back() == kMxfp4.block_bytes();
}

bool is_stack(const ModelTensor& tensor) { return tensor.shape.size() == (has_block_axis(tensor) ? 4 : 3); }

std::string module_of(const std::string& name) { return name.substr(0, name.rfind('.') + 1); }

std::string weight_name_of(const std::string& name) {
  if (is_torchao_name(name)) return without(name, kQdata).erase(module_of(name).size(), 1);
  return is_gpt_oss_name(name) ? name.substr(0, name.size() - kBlocks.size() - 1) : without(name, kPacked);
}

}  // namespace fp4check
