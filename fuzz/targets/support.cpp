#include "fuzz/targets/support.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace fp4check {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }
std::string_view other_lines(std::string_view text) {
  return text.substr(std::min(text.size(), first_line(text).size() + 1));
}

}  // namespace

void require(bool holds, std::string_view property) {
  if (holds) return;
  std::fprintf(stderr, "This property does not hold: %s\n", std::string(property).c_str());
  std::abort();
}

std::vector<std::uint8_t> as_tensor_file(std::string_view input) {
  std::string file(input);
  if (input.starts_with('{')) {
    const std::uint64_t length = first_line(input).size();
    file.clear();
    for (std::size_t i = 0; i < sizeof(length); ++i) file += static_cast<char>(length >> (8 * i));
    file.append(first_line(input)).append(other_lines(input));
  }
  return {file.begin(), file.end()};
}

const std::filesystem::path& scratch_file() {
  struct Scratch {
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("fp4check-fuzzer-" + std::to_string(getpid()));
    ~Scratch() { unlink(path.c_str()); }
  };
  static const Scratch scratch;
  return scratch.path;
}

Choices::Choices(std::string_view input) : numbers_(first_line(input)), bytes_(other_lines(input)) {}

std::int64_t Choices::between(std::int64_t least, std::int64_t most) {
  const auto count = static_cast<std::uint64_t>(most - least + 1);
  std::uint64_t value = 0;
  numbers_.remove_prefix(std::min(numbers_.find_first_of(kDigits), numbers_.size()));
  if (numbers_.empty()) {
    for (std::uint64_t left = count - 1; left != 0; left >>= 8) value = value << 8 | next_byte();
  }
  for (; numbers_.find_first_of(kDigits) == 0; numbers_.remove_prefix(1)) value = value * 10 + (numbers_[0] - '0');
  return least + static_cast<std::int64_t>((value - least) % count);
}

void Choices::fill(std::span<std::uint8_t> bytes) {
  for (std::uint8_t& byte : bytes) byte = next_byte();
}

std::uint8_t Choices::next_byte() { return bytes_.empty() ? 0 : bytes_[bytes_taken_++ % bytes_.size()]; }

}  // namespace fp4check

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fp4check::fuzz_one({reinterpret_cast<const char*>(data), size});
  return 0;
}
