#include "weights/weights.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/files.hpp"
#include "base/refusals.hpp"
#include "weights/checkpoint.hpp"
#include "weights/float_matrix.hpp"
#include "weights/model_files.hpp"
#include "weights/namings.hpp"
#include "weights/tensor_roles.hpp"

namespace fp4check {
namespace {

constexpr std::int64_t kMaxStack = 4096;
constexpr std::int64_t kMaxVectors = std::int64_t{1} << 20;
constexpr std::int64_t kMaxVectorElements = std::int64_t{1} << 28;

using Tensors = std::vector<const ModelTensor*>;

// Sorts "h.2" before "h.10": each run of digits is led by its length.
std::string natural_key(std::string_view name) {
  std::string key;
  while (!name.empty()) {
    const std::size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    if (digits > 0) key += fmt::format("{:09}", digits);
    const std::string_view piece = name.substr(0, std::max(digits, std::size_t{1}));
    key += piece;
    name.remove_prefix(piece.size());
  }
  return key;
}

Tensors in_natural_order(const Model& model) {
  std::map<std::string, const ModelTensor*> sorted;
  for (const auto& [name, tensor] : model) sorted[natural_key(name)] = &tensor;
  Tensors tensors;
  for (const auto& [key, tensor] : sorted) tensors.push_back(tensor);
  return tensors;
}

std::string some_names(const Tensors& tensors) {
  constexpr std::size_t kShown = 5;
  std::vector<std::string> names;
  for (const ModelTensor* tensor : std::span(tensors).first(std::min(kShown, tensors.size()))) {
    names.push_back(fmt::format("'{}'", excerpt(tensor->name)));
  }
  return fmt::format("{}{}", fmt::join(names, ", "),
                     tensors.size() > kShown ? fmt::format(" and {} more", tensors.size() - kShown) : "");
}

// Empty if the tensor is a matrix of weights, or a stack of them.
std::string_view why_unusable(const ModelTensor& tensor, const Model& model) {
  if (holds_bias(tensor)) return "is a bias";
  if (holds_scales(tensor, model)) return "holds the scales of another tensor";
  if (tensor.shape.size() != (has_block_axis(tensor) ? 3 : 2) && !is_stack(tensor))
    return "is neither a matrix nor a stack of matrices";
  if (tensor.bytes.empty()) return "is empty";
  if (!holds_floats(tensor) && !parts_of(tensor, model))
    return "holds neither F16, BF16, F32, F64, NVFP4, MXFP4 nor MXFP8";
  return "";
}

bool matches(const std::string& pattern, const std::string& name) {
  const auto is_match = [&](const std::string& text) {
    return pattern == text || ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  };
  return pattern.empty() || is_match(name) || is_match(weight_name_of(name));
}

// The 3 of a pattern "NAME[3]", if NAME matches this stack and the stack has that matrix.
std::optional<std::int64_t> index_asked_for(const std::string& pattern, const ModelTensor& tensor) {
  const std::size_t bracket = pattern.rfind('[');
  if (!is_stack(tensor) || bracket == 0 || bracket == std::string::npos) return std::nullopt;
  const std::int64_t index = std::strtoll(pattern.c_str() + bracket + 1, nullptr, 10);
  if (pattern.substr(bracket) != fmt::format("[{}]", index) || !matches(pattern.substr(0, bracket), tensor.name)) {
    return std::nullopt;
  }
  if (index < 0 || index >= tensor.shape[0]) fail("{} has no matrix {} for --tensor", tensor.subject(), index);
  return index;
}

StoredLayer open_floats(const ModelTensor& tensor, std::int64_t index, bool transposed, MxRecipe recipe) {
  const FloatMatrix stored(tensor, index);
  const FloatMatrix matrix = transposed ? stored.transposed() : stored;
  if (matrix.columns() > kMaxK) {
    const std::string_view mend =
        transposed ? "; if it is stored [M, K], drop --transpose" : "; if it is stored [K, M], add --transpose";
    fail("{} has K = {}, past the limit of {}{}", tensor.subject(), matrix.columns(), kMaxK,
         matrix.rows() <= kMaxK ? mend : "; leave it out with --tensor");
  }
  std::string subject = tensor.subject();
  if (tensor.shape.size() == 3) subject += fmt::format(", matrix {}", index);
  if (transposed) subject += ", transposed";
  const auto load = [matrix, subject, recipe] {
    // The pages go when the last copy of the reader does, so that a walk through a model holds one layer at a time.
    const std::shared_ptr<const FloatMatrix> held(new FloatMatrix(matrix), [](const FloatMatrix* done) {
      release_pages(done->bytes());
      delete done;
    });
    const RowReader read = [held](std::int64_t first, std::span<float> elements) { held->read(first, elements); };
    const auto in_format = [read, subject, recipe, m = matrix.rows(), k = matrix.columns()](const Format& format) {
      return about(subject, [&] { return quantise_rows(read, m, k, format, recipe); });
    };
    return Layer{in_format, read};
  };
  return {.m = matrix.rows(), .k = matrix.columns(), .load = load};
}

void add_layers(const ModelTensor& tensor, const Model& model, const WeightOptions& options,
                std::vector<StoredLayer>& layers) {
  const bool stacked = is_stack(tensor);
  const std::optional<std::int64_t> only = index_asked_for(options.pattern, tensor);
  const std::int64_t count = stacked && !only ? tensor.shape[0] : 1;
  if (count > kMaxStack) {
    fail("{} stacks more than {} matrices; pick one with --tensor '{}[0]'", tensor.subject(), kMaxStack,
         excerpt(tensor.name));
  }
  const bool transposed = options.transposed || holds_transposed_experts(tensor, model);
  for (std::int64_t n = 0; n < count; ++n) {
    const std::int64_t index = only.value_or(n);
    layers.push_back(holds_floats(tensor) ? open_floats(tensor, index, transposed, options.recipe)
                                          : open_quantised(tensor, index, model, options));
    layers.back().name = stacked ? fmt::format("{}[{}]", tensor.name, index) : tensor.name;
  }
}

struct Choice {
  Tensors usable;   // Whether the pattern asks for them or not.
  Tensors matched;  // Whether they can be used or not.
  Tensors chosen, unread;
};

Choice choose(const Model& model, const std::string& pattern) {
  Choice choice;
  for (const ModelTensor* tensor : in_natural_order(model)) {
    const bool can_use = why_unusable(*tensor, model).empty();
    if (can_use) choice.usable.push_back(tensor);
    if (!matches(pattern, tensor->name) && !index_asked_for(pattern, *tensor)) continue;
    choice.matched.push_back(tensor);
    // Convolutions and position tables have three axes too, so a stack of floats must be asked for or named as one.
    const bool wanted = tensor->shape.size() != 3 || !pattern.empty() || model.size() == 1 || !holds_floats(*tensor) ||
                        holds_experts(*tensor);
    if (can_use && wanted) choice.chosen.push_back(tensor);
    if (!can_use && holds_quantised_weights(*tensor, model)) choice.unread.push_back(tensor);
  }
  return choice;
}

[[noreturn]] void refuse_empty_choice(const std::filesystem::path& path, const Model& model, const std::string& pattern,
                                      const Choice& choice) {
  if (model.empty()) fail("{}: there is no tensor in it", path.string());
  if (choice.matched.empty()) {
    fail("{}: no tensor matches --tensor '{}', which has to match a whole name; there are {}", path.string(),
         excerpt(pattern), some_names(choice.usable.empty() ? in_natural_order(model) : choice.usable));
  }
  if (pattern.empty() && !choice.usable.empty() && choice.unread.empty()) {
    fail("{}: there is no matrix in it; to take a tensor of three axes as a stack, pick it with --tensor: {}",
         path.string(), some_names(choice.usable));
  }
  // The largest is the likeliest to have been meant.
  const ModelTensor& meant = **std::ranges::max_element(choice.unread.empty() ? choice.matched : choice.unread, {},
                                                        [](const auto* x) { return x->bytes.size(); });
  fail("{} {}, and no other {} can be used{}{}", meant.subject(), why_unusable(meant, model),
       pattern.empty() ? "tensor" : "match of --tensor",
       choice.unread.empty() ? "" : "; quantised in a form that is not read: " + some_names(choice.unread),
       choice.usable.empty() ? "" : "; --tensor can pick " + some_names(choice.usable));
}

}  // namespace

Weights open_weights(const std::filesystem::path& path, const WeightOptions& options) {
  const Model model = open_model(path);
  const Choice choice = choose(model, options.pattern);
  const Tensors& chosen = choice.chosen;
  if (chosen.empty()) refuse_empty_choice(path, model, options.pattern, choice);
  if (options.transposed && std::ranges::none_of(chosen, [](const auto* tensor) { return holds_floats(*tensor); })) {
    fail("{} is quantised, so its scales tell which axis is K; drop --transpose", chosen[0]->subject());
  }
  Weights weights;
  for (const ModelTensor* tensor : chosen) add_layers(*tensor, model, options, weights.layers);
  for (const ModelTensor* tensor : choice.unread) {
    weights.unread.push_back(
        {tensor->name, fmt::format("it looks like quantised weights ({}) in a form that is not read",
                                   describe_tensor(tensor->dtype, tensor->shape))});
  }
  return weights;
}

std::vector<std::vector<float>> load_vectors(const std::filesystem::path& path) {
  const Model model = open_model(path);
  if (model.size() != 1) {
    fail("{}: --vector needs a file with one tensor, and this has {}{}", path.string(), model.size(),
         model.empty() ? "" : ": " + some_names(in_natural_order(model)));
  }
  const ModelTensor& tensor = model.begin()->second;
  if (!holds_floats(tensor)) fail("{} holds neither F16, BF16, F32 nor F64", tensor.subject());
  if (tensor.shape.empty() || tensor.bytes.empty()) fail("{} holds no vector", tensor.subject());
  const bool column = tensor.shape.size() == 2 && tensor.shape[1] == 1;
  const std::int64_t k = column ? tensor.shape[0] : tensor.shape.back();
  std::int64_t elements = 1;
  for (const std::int64_t extent : tensor.shape) elements *= extent;
  if (k > kMaxK || elements / k > kMaxVectors || elements > kMaxVectorElements) {
    fail("{} is past the limits for --vector: {} elements a vector, {} vectors and {} elements in all",
         tensor.subject(), kMaxK, kMaxVectors, kMaxVectorElements);
  }
  std::vector<std::vector<float>> vectors;
  for (std::int64_t index = 0; std::ssize(vectors) < elements / k; ++index) {
    const FloatMatrix matrix = column ? FloatMatrix(tensor).transposed() : FloatMatrix(tensor, index);
    for (std::int64_t i = 0; i < matrix.rows(); ++i) {
      std::vector<float>& vector = vectors.emplace_back(k);
      matrix.read(i, vector);
      const auto bad = std::ranges::find_if(vector, [](float x) { return !std::isfinite(x); });
      if (bad == vector.end()) continue;
      fail("{} has {} at element {} of vector {}: every element must be finite in fp32", tensor.subject(), *bad,
           bad - vector.begin(), vectors.size() - 1);
    }
  }
  return vectors;
}

}  // namespace fp4check
