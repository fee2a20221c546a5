// Words for refusing a file.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/errors.hpp"

namespace fp4check {

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

// Runs `action`, and puts `subject` in front of the message of any InputError.
template <typename Action>
auto about(std::string_view subject, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    fail("{}: {}", subject, error.what());
  }
}

// Text from a file, made safe and short enough for a message.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t kMaxLength = 200;
  std::string shown;
  for (const char c : text.substr(0, kMaxLength)) {
    shown += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return text.size() > kMaxLength ? shown + "..." : shown;
}

inline std::string_view text_of(std::span<const std::uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace fp4check
