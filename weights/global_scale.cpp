#include "weights/global_scale.hpp"

#include <cmath>

#include "base/refusals.hpp"
#include "weights/float_matrix.hpp"

namespace fp4check {
namespace {

float read_global_scale(const ModelTensor& tensor, std::int64_t index, std::int64_t matrices) {
  std::int64_t count = 1;
  for (const std::int64_t extent : tensor.shape) count *= extent;
  if (!holds_floats(tensor) || (count != 1 && count != matrices)) {
    fail("{} is a global scale, so it must be one float{}", tensor.subject(),
         matrices > 1 ? fmt::format(", or one for each of {} matrices", matrices) : "");
  }
  ModelTensor one = tensor;
  one.shape.clear();
  one.bytes = tensor.part(index % count, count);
  float scale = 0;
  FloatMatrix(one).read(0, std::span(&scale, 1));
  if (!std::isfinite(scale) || scale <= 0) {
    fail("{} holds {}, but a global scale must be finite and positive", tensor.subject(), scale);
  }
  return scale;
}

}  // namespace

float global_scale_of(const ModelTensor& values, std::int64_t index, const Parts& parts, const Model& model,
                      std::optional<GlobalScale> use) {
  const bool usually_divides = parts.naming == Naming::kCompressedTensors;
  const ModelTensor* factor = find_tensor(model, parts.factor);
  const ModelTensor* divisor = find_tensor(model, parts.divisor);
  if (factor == nullptr && divisor == nullptr) {
    if (!parts.needs_global_scale) return 1;
    fail("{} lacks its global scale, '{}'; if that is in another shard, give the folder", values.subject(),
         excerpt(usually_divides ? parts.divisor : parts.factor));
  }
  if (const ModelTensor* foreign = usually_divides ? factor : divisor; !use && foreign != nullptr) {
    fail(
        "{} has the global scale '{}', which mixes the names of Model Optimizer and compressed-tensors; say what the "
        "scale does with --global-scale multiplies|divides",
        values.subject(), excerpt(foreign->name));
  }
  const bool divides = use ? use == GlobalScale::kDivides : usually_divides;
  const ModelTensor& tensor = factor == nullptr || (divides && divisor != nullptr) ? *divisor : *factor;
  const float scale = read_global_scale(tensor, index, is_stack(values) ? values.shape[0] : 1);
  if (divides && std::isinf(1 / scale)) fail("{} holds {}, which is too small to divide by", tensor.subject(), scale);
  return divides ? 1 / scale : scale;
}

}  // namespace fp4check
