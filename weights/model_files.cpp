#include "weights/model_files.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <vector>

#include "base/files.hpp"
#include "base/json_text.hpp"
#include "base/refusals.hpp"
#include "weights/gguf.hpp"
#include "weights/npy.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxIndexBytes = 100'000'000;
constexpr std::string_view kShardEnding = ".safetensors";
constexpr std::string_view kGgufEnding = ".gguf";
constexpr std::string_view kIndexEnding = ".safetensors.index.json";

// A safetensors length could spell this mark, but the header's brace would follow it.
bool is_zip(std::string_view file) { return file.starts_with("PK\3\4") && (file.size() <= 8 || file[8] != '{'); }

struct OpenedFile {
  Model tensors;
  std::int64_t gguf_shards = 1;
};

// Contents count before the name, since the files in a Hugging Face cache are named by their hashes.
OpenedFile open_file(const fs::path& path) {
  const MappedFile mapped = map_file(path);
  const auto file = std::make_shared<ModelFile>(ModelFile{.path = path.string(), .mapping = mapped.storage});
  if (is_zip(text_of(mapped.bytes)))
    fail("{}: this is a zip archive, as .npz, .pt and .bin files are; save the weights as safetensors or .npy",
         file->path);
  Model model;
  if (text_of(mapped.bytes).starts_with(kGgufMagic) || path.extension() == kGgufEnding) {
    GgufFile parsed = parse_gguf(mapped.bytes, file->path);
    file->is_gguf = true;
    for (auto& [name, tensor] : parsed.tensors) model[name] = {std::move(tensor), name, file};
    return {model, parsed.shards};
  }
  if (text_of(mapped.bytes).starts_with(kNpyMagic) || path.extension() == ".npy") {
    const NpyArray array = parse_npy(mapped.bytes, file->path);
    file->is_npy = true;
    file->fortran_order = array.fortran_order;
    file->big_endian = array.big_endian;
    model[path.stem()] = {array.tensor, path.stem(), file};
    return {model};
  }
  TensorFile parsed = parse_safetensors(mapped.bytes, file->path);
  file->metadata = std::move(parsed.metadata);
  for (auto& [name, tensor] : parsed.tensors) model[name] = {std::move(tensor), name, file};
  return {model};
}

// The names of the tensors in each shard.
std::map<std::string, std::vector<std::string>> parse_index(std::string_view text) {
  refuse_lfs_pointer(text);
  if (text.size() > kMaxIndexBytes) fail("an index of {} bytes is past the limit of {}", text.size(), kMaxIndexBytes);
  nlohmann::json index;
  try {
    index = parse_json<nlohmann::json>(text, "the index");
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();  // It opens with the library's code in brackets.
    fail("the index is not valid JSON: {}", excerpt(message.substr(message.find(' ') + 1)));
  }
  const auto places = index.find("weight_map");
  if (places == index.end() || !places->is_object()) fail("not an index of shards: it has no object 'weight_map'");
  std::map<std::string, std::vector<std::string>> shards;
  for (const auto& item : places->items()) {
    const std::string shard = item.value().is_string() ? item.value().get<std::string>() : "";
    const fs::path place = fs::path(shard).lexically_normal();
    if (place.empty() || place.is_absolute() || *place.begin() == ".." ||
        std::ranges::any_of(shard, [](unsigned char c) { return c < ' '; })) {
      fail("the shard of tensor '{}' is not the name of a file within the index's folder", excerpt(item.key()));
    }
    shards[shard].push_back(item.key());
  }
  return shards;
}

void add_shard(Model shard, Model& model) {
  model.merge(shard);
  if (shard.empty()) return;
  const ModelTensor& repeated = shard.begin()->second;
  fail("{} is also in {}; give one of the files instead", repeated.subject(), model.at(repeated.name).file->path);
}

// Any shard of a GGUF model stands for them all, since a matrix and its global scale may lie in two.
Model open_with_its_shards(const fs::path& path) {
  auto [tensors, shards] = open_file(path);
  if (shards == 1) return tensors;
  constexpr std::size_t kDigits = 5;
  const std::string name = path.string(), ending = fmt::format("-of-{:05}{}", shards, kGgufEnding);
  if (!name.ends_with(ending) || path.filename().string().size() < kDigits + ending.size())
    fail("{}: this is one of {} shards, and the others are found only if its name ends as in 00001{}", name, shards,
         ending);
  Model model;
  for (std::int64_t number = 1; number <= shards; ++number) {
    const std::string shard =
        fmt::format("{}{:05}{}", name.substr(0, name.size() - ending.size() - kDigits), number, ending);
    if (std::error_code error; !fs::exists(shard, error) && !error) fail("{}: this shard is missing", shard);
    add_shard(open_file(shard).tensors, model);
  }
  return model;
}

Model open_index(const fs::path& path) {
  const MappedFile mapped = map_file(path);
  Model model;
  for (const auto& [shard, names] : about(path.string(), [&] { return parse_index(text_of(mapped.bytes)); })) {
    const fs::path place = path.parent_path() / shard;
    if (std::error_code error; !fs::exists(place, error) && !error) {
      fail("{}: tensor '{}' is in the shard {}, which is missing", path.string(), excerpt(names[0]), excerpt(shard));
    }
    // The index decides, so a stale copy of a tensor in another shard does no harm.
    Model tensors = open_file(place).tensors;
    for (const std::string& name : names) {
      if (!model.insert(tensors.extract(name)).inserted) {
        fail("{}: tensor '{}' is missing, though {} puts it here", place.string(), excerpt(name), path.string());
      }
    }
  }
  return model;
}

// Without an index, names such as model-00001-of-00003.safetensors still tell whether a shard is missing.
void require_whole_series(const std::vector<fs::path>& shards) {
  constexpr std::string_view kMask = "-00000-of-00000.safetensors";
  const auto fits = [](char c, char mask) { return mask == '0' ? c >= '0' && c <= '9' : c == mask; };
  for (const fs::path& shard : shards) {
    const std::string name = shard.string();
    const std::size_t start = name.size() - std::min(name.size(), kMask.size());
    if (!std::ranges::equal(name.substr(start), kMask, fits)) continue;
    const int number = std::stoi(name.substr(start + 1, 5)), count = std::stoi(name.substr(start + 10, 5));
    // A series that starts at 0 may end one short of its count.
    const auto numbered = [&](int n) {
      return fmt::format("{}-{:05}{}", name.substr(0, start), n, name.substr(start + 6));
    };
    const auto present = [&](int n) { return std::ranges::binary_search(shards, fs::path(numbered(n))); };
    const int last = present(0) ? count - 1 : count;
    for (const int neighbour : {number - 1, number + 1}) {
      if (neighbour >= 1 && neighbour <= last && !present(neighbour)) {
        fail("{}: this shard is missing", numbered(neighbour));
      }
    }
  }
}

std::vector<fs::path> files_ending(const fs::path& folder, std::string_view ending) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    // macOS leaves a hidden ._NAME beside each file that it copies.
    if (name.ends_with(ending) && !name.starts_with('.')) found.push_back(entry->path());
  }
  if (error) fail("cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(found);
  return found;
}

// A folder often holds one model in several precisions.
Model open_only_gguf(const std::vector<fs::path>& files) {
  const auto series_of = [](const fs::path& file) {
    const std::string name = file.filename();
    const std::size_t count = name.rfind("-of-");
    return count == std::string::npos
               ? name
               : name.substr(0, name.find_last_not_of("0123456789", count - 1)) + name.substr(count);
  };
  if (series_of(files.front()) != series_of(files.back())) {
    fail("{}: the folder holds several GGUF models, such as {} and {}; give one of them instead",
         files.front().parent_path().string(), excerpt(files.front().filename().string()),
         excerpt(files.back().filename().string()));
  }
  return open_with_its_shards(files.front());
}

Model open_folder(const fs::path& folder) {
  const std::vector<fs::path> indexes = files_ending(folder, kIndexEnding);
  if (indexes.size() > 1) {
    fail("{}: the folder holds several indexes, such as {} and {}; give one of them instead", folder.string(),
         excerpt(indexes[0].filename().string()), excerpt(indexes[1].filename().string()));
  }
  if (!indexes.empty()) return open_index(indexes[0]);
  const std::vector<fs::path> shards = files_ending(folder, kShardEnding);
  if (shards.empty()) {
    if (const auto files = files_ending(folder, kGgufEnding); !files.empty()) return open_only_gguf(files);
    std::error_code ignored;
    fail("{}: the folder holds no {} file and no {} file{}", folder.string(), kShardEnding, kGgufEnding,
         fs::is_directory(folder / "snapshots", ignored) ? "; give one of the folders in its snapshots/" : "");
  }
  require_whole_series(shards);
  Model model;
  for (const fs::path& shard : shards) add_shard(open_file(shard).tensors, model);
  return model;
}

}  // namespace

std::string ModelTensor::subject() const {
  return fmt::format("{}: tensor '{}' ({})", file->path, excerpt(name), describe_tensor(dtype, shape));
}

const ModelTensor* find_tensor(const Model& model, const std::string& name) {
  const auto found = model.find(name);
  return name.empty() || found == model.end() ? nullptr : &found->second;
}

bool is_part_of_model(const fs::path& file) {
  return file.string().ends_with(kShardEnding) || file.string().ends_with(kIndexEnding) ||
         file.extension() == kGgufEnding;
}

Model open_model(const fs::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) return open_folder(path);
  return path.extension() == ".json" ? open_index(path) : open_with_its_shards(path);
}

}  // namespace fp4check
