// Shows the Python tests what the library makes of a file, as a safetensors file of its own.
//   weights_probe layers|walk|vectors|casts IN OUT [FLAG VALUE]...
// `walk` loads each layer and keeps none.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "weights/safetensors.hpp"
#include "weights/weights.hpp"

namespace fp4check {
namespace {

struct Output {
  TensorFile file;
  std::deque<std::vector<std::uint8_t>> copies;

  template <typename Element>
  void add(const std::string& name, const std::vector<Element>& elements, std::int64_t rows = 1) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(elements.data());
    file.tensors[name] = {sizeof(Element) == 1 ? "U8" : "F32",
                          {rows, std::ssize(elements) / rows},
                          copies.emplace_back(bytes, bytes + elements.size() * sizeof(Element))};
  }
};

WeightOptions options_of(std::map<std::string, std::string> flags) {
  WeightOptions options{.pattern = flags["tensor"], .transposed = flags["transpose"] == "True"};
  for (const GlobalScale use : {GlobalScale::kMultiplies, GlobalScale::kDivides}) {
    if (flags["global_scale"] == name_of(use)) options.global_scale = use;
  }
  for (const Tiling tiling : {Tiling::kLinear, Tiling::k128x4, Tiling::k8x4}) {
    if (flags["scales"] == name_of(tiling)) options.scales = tiling;
  }
  for (const MxRecipe recipe : kMxRecipes) {
    if (flags["recipe"] == name_of(recipe)) options.recipe = recipe;
  }
  return options;
}

void add_layers(const std::vector<StoredLayer>& layers, const Format& for_floats, bool keep, Output& output) {
  for (const StoredLayer& stored : layers) {
    output.file.metadata["names"] += stored.name + "\n";
    const Layer layer = stored.load();
    const Quantised matrix = layer.in_format(stored.format != nullptr ? *stored.format : for_floats);
    if (matrix.values.length != stored.k || matrix.values.rows != stored.m)
      throw std::logic_error("a layer changed shape");
    if (!keep) continue;
    output.file.metadata[stored.name + "/format"] = matrix.format->name;
    output.add(stored.name + "/values", matrix.values.bytes, stored.m);
    output.add(stored.name + "/scales", matrix.scales.bytes, stored.m);
    output.add(stored.name + "/factor", std::vector{matrix.global_scale});
    if (!layer.read_floats) continue;
    std::vector<float> original(stored.m * stored.k);
    layer.read_floats(0, original);
    output.add(stored.name + "/original", original, stored.m);
  }
}

// The file holds floats and nothing else.
void add_casts(const std::string& path, Output& output) {
  const MappedFile file = map_file(path);
  std::vector<float> numbers(file.bytes.size() / sizeof(float));
  std::memcpy(numbers.data(), file.bytes.data(), file.bytes.size());
  std::vector<std::uint8_t> codes(numbers.size());
  std::ranges::transform(numbers, codes.begin(), [](float x) { return nvfp4::encode_value(x); });
  output.add("e2m1", codes);
  std::ranges::transform(numbers, codes.begin(), [](float x) { return kE4m3.encode(x); });
  output.add("e4m3", codes);
}

void run(const std::vector<std::string>& words) {
  const std::string &job = words.at(0), &input = words.at(1), &result = words.at(2);
  Output output;
  if (job == "casts") {
    add_casts(input, output);
  } else if (job == "vectors") {
    const std::vector<std::vector<float>> vectors = load_vectors(input);
    std::vector<float> joined;
    for (const std::vector<float>& vector : vectors) joined.insert(joined.end(), vector.begin(), vector.end());
    output.add("vectors", joined, std::ssize(vectors));
  } else {
    std::map<std::string, std::string> flags{{"format", "nvfp4"}};
    for (std::size_t i = 3; i + 1 < words.size(); i += 2) flags[words[i]] = words[i + 1];
    const Weights weights = open_weights(input, options_of(flags));
    add_layers(weights.layers, *format_named(flags["format"]), job == "layers", output);
    for (const UnreadTensor& tensor : weights.unread) output.file.metadata["unread"] += tensor.name + "\n";
  }
  // Unlike getrusage, this leaves out what the parent held before exec.
  output.file.metadata["status"] = read_file("/proc/self/status", 1 << 20);
  write_safetensors(result, output.file);
}

}  // namespace
}  // namespace fp4check

int main(int argc, char** argv) {
  try {
    fp4check::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return dynamic_cast<const fp4check::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
