// A file is the magic, two bytes of version, a little-endian length, a Python dictionary of that length, and the data.
#include "weights/npy.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/refusals.hpp"

namespace fp4check {
namespace {

constexpr std::size_t kMaxNpyHeaderBytes = 10'000;  // What numpy.load accepts.

// Reads the few Python literals that a header holds.
class Literals {
 public:
  explicit Literals(std::string_view text) : left_(text) {}

  bool at_end() {
    left_.remove_prefix(std::min(left_.find_first_not_of(" \t\r\n"), left_.size()));
    return left_.empty();
  }

  bool take(std::string_view token) {
    if (at_end() || !left_.starts_with(token)) return false;
    left_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(fmt::format("'{}'", token));
  }

  // Calls `item` for each entry of a list that has commas between its entries and perhaps after the last.
  template <typename Item>
  void list(std::string_view open, std::string_view close, Item item) {
    expect(open);
    while (!take(close)) {
      item();
      if (!take(",")) return expect(close);
    }
  }

  std::string_view string() {
    const bool single = take("'");
    if (!single && !take("\"")) refuse("a string");
    const std::size_t end = left_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) refuse("a closing quote");
    const std::string_view text = left_.substr(0, end);
    left_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (take("True")) return true;
    if (!take("False")) refuse("True or False");
    return false;
  }

  std::int64_t extent() {
    constexpr std::string_view kWanted = "a whole number from 0 to 2^63 - 1";
    if (at_end() || left_.starts_with('-')) refuse(kWanted);
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(left_.data(), left_.data() + left_.size(), value);
    if (error != std::errc{}) refuse(kWanted);
    left_.remove_prefix(end - left_.data());
    return value;
  }

  [[noreturn]] void refuse(std::string_view wanted) const {
    fail("the header is not valid: expected {} at '{}'", wanted, excerpt(left_.substr(0, 20)));
  }

 private:
  std::string_view left_;
};

// Returns the bytes of an element.
int read_type(Literals& header, NpyArray& array) {
  if (header.take("[")) fail("the array holds records, not float16, float32 or float64");
  const std::string_view descr = header.string();
  for (const int bytes : {2, 4, 8}) {
    if (descr != fmt::format("<f{}", bytes) && descr != fmt::format(">f{}", bytes)) continue;
    array.tensor.dtype = fmt::format("F{}", 8 * bytes);
    array.big_endian = descr.starts_with('>');
    return bytes;
  }
  fail("the array's type is '{}', not float16, float32 or float64{}", excerpt(descr),
       descr.ends_with("V2") ? "; .npy cannot name bfloat16, so save that as float32 or in a safetensors file" : "");
}

// Returns the bytes of data that the header promises.
std::int64_t read_header(std::string_view text, NpyArray& array) {
  Literals header(text);
  std::set<std::string_view> keys;
  std::int64_t bytes = 0;
  header.list("{", "}", [&] {
    const std::string_view key = header.string();
    if (!keys.insert(key).second) fail("the header has the key '{}' twice", excerpt(key));
    header.expect(":");
    if (key == "descr") {
      bytes = read_type(header, array);
    } else if (key == "fortran_order") {
      array.fortran_order = header.boolean();
    } else if (key == "shape") {
      header.list("(", ")", [&] { array.tensor.shape.push_back(header.extent()); });
    } else {
      fail("the header has the unknown key '{}'", excerpt(key));
    }
  });
  if (!header.at_end()) header.refuse("its end");
  for (const std::string_view key : {"descr", "fortran_order", "shape"}) {
    if (!keys.contains(key)) fail("the header lacks the key '{}'", key);
  }
  // Empty axes are left out of the product, so that no part of an accepted shape overflows either.
  for (const std::int64_t extent : array.tensor.shape) {
    if (extent > 0 && __builtin_mul_overflow(bytes, extent, &bytes)) {
      fail("the size of the array ({}) overflows", describe_tensor(array.tensor.dtype, array.tensor.shape));
    }
  }
  return std::ranges::count(array.tensor.shape, 0) > 0 ? 0 : bytes;
}

NpyArray parse_array(std::span<const std::uint8_t> bytes) {
  refuse_lfs_pointer(text_of(bytes));
  if (!kNpyMagic.starts_with(text_of(bytes).substr(0, kNpyMagic.size()))) {
    fail("not a .npy file: it does not start with '{}'", excerpt(kNpyMagic));
  }
  std::span<const std::uint8_t> left = bytes;
  const auto next = [&](std::size_t count) {
    if (left.size() < count) fail("the file is cut off: its {} bytes end within the header", bytes.size());
    return std::exchange(left, left.subspan(count)).first(count);
  };
  const std::span<const std::uint8_t> version = next(kNpyMagic.size() + 2).last(2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail("the file has version {}.{} of the format, and 1.0, 2.0 and 3.0 are known", version[0], version[1]);
  }
  const std::span<const std::uint8_t> digits = next(version[0] == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) length |= std::size_t{digits[i]} << (8 * i);
  if (length > kMaxNpyHeaderBytes)
    fail("it claims a header of {} bytes, past the limit of {}", length, kMaxNpyHeaderBytes);

  NpyArray array;
  const std::int64_t needed = read_header(text_of(next(length)), array);
  if (needed > std::ssize(left)) {
    fail("the file is cut off: the array ({}) needs {} bytes but has {}",
         describe_tensor(array.tensor.dtype, array.tensor.shape), needed, left.size());
  }
  if (needed < std::ssize(left)) fail("{} bytes at the end are no part of the array", left.size() - needed);
  array.tensor.bytes = left;
  return array;
}

}  // namespace

NpyArray parse_npy(std::span<const std::uint8_t> bytes, const std::string& name) {
  return about(name, [&] { return parse_array(bytes); });
}

}  // namespace fp4check
