// A GGUF file is refused with its name, or its tensors lie apart within it, and are missed when it is cut short.
#include "weights/gguf.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "fuzz/targets/support.hpp"

namespace fp4check {
namespace {

std::optional<GgufFile> read(std::span<const std::uint8_t> bytes) {
  return unless_refused<InputError>("file: ", [&] { return parse_gguf(bytes, "file"); });
}

// The readers of these types trust the size.
void require_known_size(const StoredTensor& tensor) {
  const std::map<std::string, std::uint64_t> bytes_of_64{{"MXFP4", 34}, {"NVFP4", 36}, {"F16", 128},
                                                         {"BF16", 128}, {"F32", 256},  {"F64", 512}};
  if (!bytes_of_64.contains(tensor.dtype)) return;
  __uint128_t size = bytes_of_64.at(tensor.dtype);
  for (const std::int64_t extent : tensor.shape) size *= extent;
  require(size == 64 * __uint128_t{tensor.bytes.size()}, "a tensor has the bytes that its type and shape need");
}

}  // namespace

void fuzz_one(std::string_view input) {
  const std::vector<std::uint8_t> bytes(input.begin(), input.end());
  const auto file = read(bytes);
  if (!file) return;
  require(file->shards >= 1, "a model has a shard");
  std::vector<std::pair<std::ptrdiff_t, std::ptrdiff_t>> extents;
  for (const auto& [name, tensor] : file->tensors) {
    require_known_size(tensor);
    const std::ptrdiff_t start = tensor.bytes.data() - bytes.data();
    if (!tensor.bytes.empty()) extents.emplace_back(start, start + std::ssize(tensor.bytes));
  }
  std::ranges::sort(extents);
  std::ptrdiff_t reached = 0;
  for (const auto& [start, end] : extents) require(std::exchange(reached, end) <= start, "tensors do not overlap");
  require(reached <= std::ssize(bytes), "tensors lie within their file");
  require(extents.empty() || !read(std::span(bytes).first(reached - 1)), "a file that is cut off is refused");
}

}  // namespace fp4check
