// A .npy file is refused with its name, or its array is the file's end and survives being written in each version.
#include "weights/npy.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "fuzz/targets/support.hpp"

namespace fp4check {
namespace {

using Bytes = std::vector<std::uint8_t>;

std::optional<NpyArray> read(std::span<const std::uint8_t> bytes) {
  return unless_refused<InputError>("file: ", [&] { return parse_npy(bytes, "file"); });
}

Bytes file_of(std::uint8_t version, std::string_view header, std::span<const std::uint8_t> data) {
  Bytes file(kNpyMagic.begin(), kNpyMagic.end());
  file.insert(file.end(), {version, 0});
  for (int i = 0; i < (version == 1 ? 2 : 4); ++i) file.push_back(static_cast<std::uint8_t>(header.size() >> (8 * i)));
  file.insert(file.end(), header.begin(), header.end());
  file.insert(file.end(), data.begin(), data.end());
  return file;
}

// So that seeds can be text, a first line that opens with a brace is the header.
Bytes as_npy_file(std::string_view input) {
  Bytes bytes(input.begin(), input.end());
  if (!input.starts_with('{')) return bytes;
  const std::size_t length = std::min(input.find('\n'), input.size() - 1) + 1;
  return file_of(1, input.substr(0, length), std::span(bytes).subspan(length));
}

}  // namespace

void fuzz_one(std::string_view input) {
  const Bytes bytes = as_npy_file(input);
  const auto array = read(bytes);
  if (!array) return;
  const StoredTensor& tensor = array->tensor;
  const std::uint64_t element_bytes = std::stoul(tensor.dtype.substr(1)) / 8;
  std::uint64_t size = element_bytes;
  for (const std::int64_t extent : tensor.shape) size *= extent;
  require(size == tensor.bytes.size(), "an array has the bytes that its type and shape need");
  require(tensor.bytes.data() + size == bytes.data() + bytes.size(), "an array ends where its file does");
  Bytes longer = bytes;
  longer.push_back(' ');
  require(!read(longer) && !read(std::span(bytes).first(bytes.size() - 1)), "a byte more or less is refused");

  const std::string header =
      fmt::format("{{'descr':'{}f{}','fortran_order':{},'shape':({})}}", array->big_endian ? '>' : '<', element_bytes,
                  array->fortran_order ? "True" : "False", fmt::join(tensor.shape, ","));
  for (const std::uint8_t version : {1, 2, 3}) {
    const Bytes file = file_of(version, header, tensor.bytes);
    const auto copy = read(file);
    require(copy && copy->big_endian == array->big_endian && copy->fortran_order == array->fortran_order &&
                copy->tensor.dtype == tensor.dtype && copy->tensor.shape == tensor.shape &&
                std::ranges::equal(copy->tensor.bytes, tensor.bytes),
            "an array reads back the same");
  }
}

}  // namespace fp4check
