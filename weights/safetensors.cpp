// A file is an 8-byte little-endian length, a JSON header of that length, and then the tensors' bytes with no gaps.
#include "weights/safetensors.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

#include "base/files.hpp"
#include "base/json_text.hpp"
#include "base/refusals.hpp"

namespace fp4check {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLengthBytes = 8;
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
constexpr std::string_view kMetadataKey = "__metadata__";

struct Dtype {
  std::string_view name;
  int bits;
};

constexpr Dtype kDtypes[] = {{"F4", 4},          {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"BOOL", 8},    {"U8", 8},
                             {"I8", 8},          {"F8_E4M3", 8}, {"F8_E5M2", 8}, {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8},
                             {"F8_E5M2FNUZ", 8}, {"U16", 16},    {"I16", 16},    {"F16", 16},    {"BF16", 16},
                             {"U32", 32},        {"I32", 32},    {"F32", 32},    {"U64", 64},    {"I64", 64},
                             {"F64", 64},        {"C64", 64}};

Json parse_header(std::string_view text) {
  if (!text.starts_with('{')) fail("not a safetensors file: the header does not start with '{{'");
  // The parser would take one for the end of the text.
  if (text.find('\0') != std::string_view::npos) fail("the header is not valid JSON: it holds a zero byte");
  try {
    return parse_json<Json>(text, "the header");
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // It opens with the library's code in brackets.
    fail("the header is not valid JSON: {}", excerpt(message.substr(message.find(' ') + 1)));
  }
}

std::string_view header_of(std::string_view file) {
  refuse_lfs_pointer(file);
  if (file.size() < kLengthBytes) fail("the file is cut off: it has {} bytes, too few to hold a header", file.size());
  std::uint64_t length = 0;
  for (std::size_t i = 0; i < kLengthBytes; ++i) length |= std::uint64_t{static_cast<std::uint8_t>(file[i])} << (8 * i);
  file.remove_prefix(kLengthBytes);
  if (length > kMaxHeaderBytes) {
    fail("not a safetensors file: it claims a header of {} bytes, past the limit of {}", length, kMaxHeaderBytes);
  }
  if (length > file.size()) fail("the file is cut off: it has {} of the header's {} bytes", file.size(), length);
  return file.substr(0, length);
}

int bits_of(const std::string& dtype, const std::string& tensor) {
  const auto* found = std::ranges::find(kDtypes, dtype, &Dtype::name);
  if (found == std::end(kDtypes)) fail("tensor '{}' has the unknown dtype '{}'", excerpt(tensor), excerpt(dtype));
  return found->bits;
}

void check_size(const std::string& name, const StoredTensor& tensor, std::uint64_t bytes) {
  const auto described = [&] {
    return fmt::format("tensor '{}' ({})", excerpt(name), describe_tensor(tensor.dtype, tensor.shape));
  };
  // Empty axes are left out of the product, so that no part of an accepted shape overflows either.
  std::int64_t bits = bits_of(tensor.dtype, name);
  for (const std::int64_t extent : tensor.shape) {
    if (extent < 0) fail("{} has a negative extent", described());
    if (extent > 0 && __builtin_mul_overflow(bits, extent, &bits)) fail("the size of {} overflows", described());
  }
  if (std::ranges::count(tensor.shape, 0) > 0) bits = 0;
  if (bits % 8 != 0) fail("{} does not fill a whole number of bytes", described());
  if (std::cmp_not_equal(bits / 8, bytes)) fail("{} needs {} bytes but has {}", described(), bits / 8, bytes);
}

std::vector<std::int64_t> sizes_in(const Json& entry, const char* field, const std::string& tensor) {
  const auto list = entry.find(field);
  if (list == entry.end() || !list->is_array()) fail("tensor '{}' has no list '{}'", excerpt(tensor), field);
  std::vector<std::int64_t> sizes;
  for (const Json& size : *list) {
    if (!size.is_number_unsigned() || !std::in_range<std::int64_t>(size.get<std::uint64_t>())) {
      fail("'{}' of tensor '{}' must hold whole numbers from 0 to 2^63 - 1", field, excerpt(tensor));
    }
    sizes.push_back(size.get<std::int64_t>());
  }
  return sizes;
}

struct Extent {
  std::int64_t begin, end;
  std::string tensor;
};

Extent read_entry(const std::string& name, const Json& entry, StoredTensor& tensor) {
  if (!entry.is_object()) fail("the entry of tensor '{}' is not a JSON object", excerpt(name));
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) fail("tensor '{}' has no string 'dtype'", excerpt(name));
  tensor.dtype = dtype->get<std::string>();
  tensor.shape = sizes_in(entry, "shape", name);
  const std::vector<std::int64_t> offsets = sizes_in(entry, "data_offsets", name);
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    fail("'data_offsets' of tensor '{}' must be a start and an end, in that order", excerpt(name));
  }
  check_size(name, tensor, offsets[1] - offsets[0]);
  return {offsets[0], offsets[1], name};
}

std::map<std::string, std::string> read_metadata(const Json& entry) {
  if (!entry.is_object() && !entry.is_null()) fail("'{}' is not a JSON object", kMetadataKey);
  std::map<std::string, std::string> metadata;
  for (const auto& item : entry.items()) {
    if (!item.value().is_string()) fail("the metadata value of '{}' is not a string", excerpt(item.key()));
    metadata[item.key()] = item.value().get<std::string>();
  }
  return metadata;
}

void attach_data(std::vector<Extent> extents, std::span<const std::uint8_t> data, TensorFile& file) {
  std::ranges::sort(extents, {},
                    [](const Extent& extent) { return std::tie(extent.begin, extent.end, extent.tensor); });
  const Extent none{0, 0, ""};
  const Extent* previous = &none;
  for (const Extent& extent : extents) {
    if (extent.begin < previous->end) {
      fail("tensor '{}' overlaps tensor '{}'", excerpt(extent.tensor), excerpt(previous->tensor));
    }
    if (extent.begin > previous->end) {
      fail("there is a hole of {} bytes before tensor '{}'", extent.begin - previous->end, excerpt(extent.tensor));
    }
    if (extent.end > std::ssize(data)) {
      fail("the file is cut off: tensor '{}' ends at byte {} of the data, which has {}", excerpt(extent.tensor),
           extent.end, data.size());
    }
    file.tensors[extent.tensor].bytes = data.subspan(extent.begin, extent.end - extent.begin);
    previous = &extent;
  }
  if (previous->end < std::ssize(data)) fail("{} bytes at the end belong to no tensor", data.size() - previous->end);
}

TensorFile parse(std::span<const std::uint8_t> bytes) {
  const std::string_view text = header_of(text_of(bytes));
  const Json header = parse_header(text);
  TensorFile file;
  std::vector<Extent> extents;
  for (const auto& item : header.items()) {
    if (item.key() == kMetadataKey) {
      file.metadata = read_metadata(item.value());
    } else {
      extents.push_back(read_entry(item.key(), item.value(), file.tensors[item.key()]));
    }
  }
  attach_data(std::move(extents), bytes.subspan(kLengthBytes + text.size()), file);
  return file;
}

// The length and the header. Appends the tensors' bytes to `pieces`, widest type first so that each is aligned.
std::string lay_out(const TensorFile& file, std::vector<std::string_view>& pieces) {
  std::set<std::pair<int, std::string>> order;
  for (const auto& [name, tensor] : file.tensors) {
    if (name == kMetadataKey) fail("a tensor cannot be named '{}'", name);
    check_size(name, tensor, tensor.bytes.size());
    order.emplace(-bits_of(tensor.dtype, name), name);
  }
  Json header = Json::object();
  if (!file.metadata.empty()) header[std::string(kMetadataKey)] = file.metadata;
  std::size_t offset = 0;
  for (const auto& [width, name] : order) {
    const StoredTensor& tensor = file.tensors.at(name);
    const std::size_t end = offset + tensor.bytes.size();
    header[name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", std::array{offset, end}}};
    pieces.push_back(text_of(tensor.bytes));
    offset = end;
  }
  // A path in the metadata need not be UTF-8, and is no reason to lose the tensors.
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.append((kLengthBytes - text.size() % kLengthBytes) % kLengthBytes, ' ');
  if (text.size() > kMaxHeaderBytes) fail("a header of {} bytes is past the limit of {}", text.size(), kMaxHeaderBytes);
  std::ignore = parse_header(text);  // Replacing bytes could have made two names equal.
  std::string length;
  for (std::size_t i = 0; i < kLengthBytes; ++i) length += static_cast<char>(std::uint64_t{text.size()} >> (8 * i));
  return length + text;
}

}  // namespace

std::string describe_tensor(std::string_view dtype, std::span<const std::int64_t> shape) {
  return fmt::format("{} [{}]", dtype, excerpt(fmt::format("{}", fmt::join(shape, ", "))));
}

void refuse_lfs_pointer(std::string_view file) {
  if (file.starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the file that it stands for; fetch that with `git lfs pull`");
  }
}

TensorFile parse_safetensors(std::span<const std::uint8_t> bytes, const std::string& name) {
  return about(name, [&] { return parse(bytes); });
}

TensorFile read_safetensors(const std::filesystem::path& path) {
  MappedFile mapped = map_file(path);
  TensorFile file = parse_safetensors(mapped.bytes, path.string());
  file.storage = std::move(mapped.storage);
  return file;
}

void write_safetensors(const std::filesystem::path& path, const TensorFile& file) {
  std::vector<std::string_view> pieces(1);
  const std::string header = about("cannot write " + path.string(), [&] { return lay_out(file, pieces); });
  pieces.front() = header;
  write_file_atomically(path, pieces);
}

}  // namespace fp4check
