// A tensor file is refused with its name, or its tensors tile its data and survive being written.
#include "weights/safetensors.hpp"

#include <algorithm>
#include <cstring>

#include "base/errors.hpp"
#include "fuzz/targets/support.hpp"

namespace fp4check {
namespace {

std::optional<TensorFile> read(std::span<const std::uint8_t> bytes) {
  return unless_refused<InputError>("file: ", [&] { return parse_safetensors(bytes, "file"); });
}

// The first number in a dtype's name is its width. BOOL has none.
std::uint64_t bits_in(const StoredTensor& tensor) {
  std::uint64_t bits =
      tensor.dtype == "BOOL" ? 8 : std::stoul(tensor.dtype.substr(tensor.dtype.find_first_of("13468")));
  for (const std::int64_t extent : tensor.shape) bits *= extent;
  return bits;
}

void check_tiling(const TensorFile& file, std::span<const std::uint8_t> bytes) {
  std::uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, bytes.data(), sizeof(header_bytes));
  const std::span<const std::uint8_t> data = bytes.subspan(sizeof(header_bytes) + header_bytes);
  std::vector<int> owners(data.size());
  for (const auto& [name, tensor] : file.tensors) {
    require(bits_in(tensor) == 8 * tensor.bytes.size(), "a tensor has the bytes that its type and shape need");
    for (const std::uint8_t& byte : tensor.bytes) ++owners.at(&byte - data.data());
  }
  require(std::ranges::count(owners, 1) == std::ssize(owners), "each byte of the data belongs to one tensor");
}

}  // namespace

void fuzz_one(std::string_view input) {
  const std::vector<std::uint8_t> bytes = as_tensor_file(input);
  const auto file = read(bytes);
  if (!file) return;
  check_tiling(*file, bytes);
  std::vector<std::uint8_t> longer = bytes;
  longer.push_back(' ');
  require(!read(longer) && !read(std::span(bytes).first(bytes.size() - 1)), "a byte more or less is refused");

  write_safetensors(scratch_file(), *file);
  const TensorFile copy = read_safetensors(scratch_file());
  require(copy.metadata == file->metadata, "metadata reads back the same");
  require(std::ranges::equal(copy.tensors, file->tensors,
                             [](const auto& x, const auto& y) {
                               return x.first == y.first && x.second.dtype == y.second.dtype &&
                                      x.second.shape == y.second.shape &&
                                      std::ranges::equal(x.second.bytes, y.second.bytes);
                             }),
          "tensors read back the same");
}

}  // namespace fp4check
