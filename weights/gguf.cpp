// A file is two counts, that many typed keys, that many descriptions of tensors, and then their aligned bytes.
#include "weights/gguf.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <utility>
#include <vector>

#include "base/refusals.hpp"

namespace fp4check {
namespace {

struct GgmlType {
  std::uint32_t id;
  std::string_view name;
  std::int64_t block_size, block_bytes;
};

constexpr GgmlType kGgmlTypes[] = {
    {0, "F32", 1, 4},         {1, "F16", 1, 2},         {2, "Q4_0", 32, 18},     {3, "Q4_1", 32, 20},
    {6, "Q5_0", 32, 22},      {7, "Q5_1", 32, 24},      {8, "Q8_0", 32, 34},     {10, "Q2_K", 256, 84},
    {11, "Q3_K", 256, 110},   {12, "Q4_K", 256, 144},   {13, "Q5_K", 256, 176},  {14, "Q6_K", 256, 210},
    {15, "Q8_K", 256, 292},   {16, "IQ2_XXS", 256, 66}, {17, "IQ2_XS", 256, 74}, {18, "IQ3_XXS", 256, 98},
    {19, "IQ1_S", 256, 50},   {20, "IQ4_NL", 32, 18},   {21, "IQ3_S", 256, 110}, {22, "IQ2_S", 256, 82},
    {23, "IQ4_XS", 256, 136}, {24, "I8", 1, 1},         {25, "I16", 1, 2},       {26, "I32", 1, 4},
    {27, "I64", 1, 8},        {28, "F64", 1, 8},        {29, "IQ1_M", 256, 56},  {30, "BF16", 1, 2},
    {34, "TQ1_0", 256, 54},   {35, "TQ2_0", 256, 66},   {39, "MXFP4", 32, 17},   {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18}};

// By the number of a key's type. A string and an array have no fixed size.
constexpr std::array<std::uint64_t, 13> kKeyBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
constexpr std::uint64_t kStringKey = 8, kArrayKey = 9;

class GgufCursor {
 public:
  explicit GgufCursor(std::string_view file) : file_(file) {}

  std::uint64_t place() const { return place_; }

  std::string_view take(std::uint64_t count, std::uint64_t size = 1) {
    if (count > (file_.size() - place_) / size)
      fail("the file is cut off: its header goes on past byte {}", file_.size());
    place_ += count * size;
    return file_.substr(place_ - count * size, count * size);
  }
  std::uint64_t number(std::uint64_t bytes) {
    std::uint64_t value = 0;
    for (int shift = 0; const std::uint8_t byte : take(bytes))
      value |= std::uint64_t{byte} << std::exchange(shift, shift + 8);
    return value;
  }
  std::string_view text() { return take(number(8)); }

  void skip_values(std::uint64_t type, std::uint64_t count, int depth = 0) {
    constexpr int kMaxDepth = 8;
    if (type >= kKeyBytes.size()) fail("it has the unknown type {}", type);
    if (depth > kMaxDepth) fail("its arrays are nested more than {} deep", kMaxDepth);
    if (kKeyBytes[type] > 0) take(count, kKeyBytes[type]);
    for (std::uint64_t i = 0; type == kStringKey && i < count; ++i) text();
    for (std::uint64_t i = 0; type == kArrayKey && i < count; ++i) {
      const std::uint64_t inner = number(4);
      skip_values(inner, number(8), depth + 1);
    }
  }

 private:
  std::string_view file_;
  std::uint64_t place_ = 0;
};

struct GgufKeys {
  std::uint64_t alignment = 32, shards = 1;
};

GgufKeys read_keys(GgufCursor& cursor, std::uint64_t count) {
  GgufKeys keys;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view key = cursor.text();
    about(fmt::format("key '{}'", excerpt(key)), [&] {
      const std::uint64_t type = cursor.number(4);
      if (key != "general.alignment" && key != "split.count") return cursor.skip_values(type, 1);
      constexpr std::uint64_t kLastSmallInteger = 5;
      if (type > kLastSmallInteger) fail("it must be an integer of at most 32 bits");
      (key == "split.count" ? keys.shards : keys.alignment) = cursor.number(kKeyBytes[type]);
    });
  }
  if (!std::has_single_bit(keys.alignment)) fail("general.alignment is {}, which is no power of two", keys.alignment);
  return keys;
}

struct GgufEntry {
  std::string name;
  StoredTensor tensor;
  std::uint64_t offset = 0;
  std::int64_t size = 0;
};

void read_description(GgufCursor& cursor, GgufEntry& entry) {
  constexpr std::uint64_t kMaxAxes = 4;
  const std::uint64_t axes = cursor.number(4);
  if (axes > kMaxAxes) fail("it has {} axes, and the limit is {}", axes, kMaxAxes);
  std::vector<std::int64_t>& shape = entry.tensor.shape;
  // Empty axes are left out, so that no part of an accepted shape overflows. No element has more than 8 bytes.
  std::int64_t most_bytes = 8;
  for (std::uint64_t axis = 0; axis < axes; ++axis) {
    const std::uint64_t extent = cursor.number(8);
    if (extent > 0 && __builtin_mul_overflow(most_bytes, extent, &most_bytes)) fail("its size overflows");
    shape.insert(shape.begin(), static_cast<std::int64_t>(extent));
  }
  const std::int64_t elements = std::ranges::count(shape, 0) > 0 ? 0 : most_bytes / 8;
  const std::uint64_t id = cursor.number(4);
  entry.offset = cursor.number(8);
  const auto* type = std::ranges::find(kGgmlTypes, id, &GgmlType::id);
  if (type == std::end(kGgmlTypes)) {
    entry.tensor.dtype = fmt::format("type {}", id);
    entry.size = std::min<std::int64_t>(elements, 1);
    return;
  }
  if (const std::int64_t k = shape.empty() ? 1 : shape.back(); k % type->block_size != 0)
    fail("its rows have {} elements, and {} needs a multiple of {}", k, type->name, type->block_size);
  entry.tensor.dtype = type->name;
  entry.size = elements / type->block_size * type->block_bytes;
}

void place_tensors(std::vector<GgufEntry> entries, std::span<const std::uint8_t> data, std::uint64_t alignment,
                   GgufFile& file) {
  std::ranges::sort(entries, {}, [](const GgufEntry& entry) { return std::tie(entry.offset, entry.size, entry.name); });
  const GgufEntry* previous = nullptr;
  for (GgufEntry& entry : entries) {
    const std::string name = excerpt(entry.name);
    if (entry.offset % alignment != 0) fail("tensor '{}' is not aligned to {} bytes", name, alignment);
    if (entry.offset > data.size() || std::cmp_greater(entry.size, data.size() - entry.offset)) {
      fail("the file is cut off: tensor '{}' needs {} bytes from byte {} of the data, which has {}", name, entry.size,
           entry.offset, data.size());
    }
    if (previous != nullptr && entry.offset < previous->offset + previous->size)
      fail("tensor '{}' overlaps tensor '{}'", name, excerpt(previous->name));
    entry.tensor.bytes = data.subspan(entry.offset, entry.size);
    if (!file.tensors.emplace(entry.name, entry.tensor).second) fail("there are two tensors named '{}'", name);
    previous = &entry;
  }
}

GgufFile read_gguf(std::span<const std::uint8_t> bytes) {
  refuse_lfs_pointer(text_of(bytes));
  GgufCursor cursor(text_of(bytes));
  if (cursor.take(kGgufMagic.size()) != kGgufMagic) fail("not a GGUF file: it does not start with '{}'", kGgufMagic);
  const std::uint64_t version = cursor.number(4);
  if (version > 0 && version % (1 << 24) == 0)
    fail("this GGUF file is big-endian, and only little-endian ones are read");
  if (version != 2 && version != 3) fail("this GGUF file has version {}, and only 2 and 3 are read", version);
  const std::uint64_t count = cursor.number(8);
  const GgufKeys keys = read_keys(cursor, cursor.number(8));
  std::vector<GgufEntry> entries;
  while (entries.size() < count) {
    GgufEntry& entry = entries.emplace_back(GgufEntry{std::string(cursor.text())});
    about(fmt::format("tensor '{}'", excerpt(entry.name)), [&] { read_description(cursor, entry); });
  }
  const std::uint64_t start = (cursor.place() + keys.alignment - 1) / keys.alignment * keys.alignment;
  GgufFile file{.shards = std::max<std::int64_t>(1, static_cast<std::int64_t>(keys.shards))};
  place_tensors(std::move(entries), bytes.subspan(std::min(start, bytes.size())), keys.alignment, file);
  return file;
}

}  // namespace

GgufFile parse_gguf(std::span<const std::uint8_t> bytes, const std::string& name) {
  return about(name, [&] { return read_gguf(bytes); });
}

}  // namespace fp4check
