// What the libFuzzer targets share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check {

// Each target defines this. An exception that leaves it is a failure.
void fuzz_one(std::string_view input);

// Ends the program unless the property holds.
void require(bool holds, std::string_view property);

// Nothing if `read` throws a Refusal, whose message has to begin with `opening`.
template <typename Refusal, typename Read>
auto unless_refused(std::string_view opening, Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Refusal& refusal) {
    require(std::string_view(refusal.what()).starts_with(opening), "a refusal says what it is about");
    return std::nullopt;
  }
}

// The input itself; or, so that seeds can be text, a safetensors file with its first line as header if that opens with
// a brace.
[[nodiscard]] std::vector<std::uint8_t> as_tensor_file(std::string_view input);

// A path for a round trip through a file, which is removed when the program ends well.
[[nodiscard]] const std::filesystem::path& scratch_file();

// Turns an input into choices: first the decimal numbers of its first line, then its other bytes, over and over.
// So a seed can be read, as in "m=5 k=33 l=2".
class Choices {
 public:
  explicit Choices(std::string_view input);

  // A number that is out of range wraps around.
  std::int64_t between(std::int64_t least, std::int64_t most);
  bool flag() { return between(0, 1) == 1; }
  template <typename Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(between(0, static_cast<std::int64_t>(last)));
  }

  // Takes no numbers.
  void fill(std::span<std::uint8_t> bytes);

 private:
  std::uint8_t next_byte();

  std::string_view numbers_, bytes_;
  std::size_t bytes_taken_ = 0;
};

}  // namespace fp4check
