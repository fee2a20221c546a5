// Fingerprints of what a GPU gave, for machines that have none.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace fp4check::testing {

inline constexpr std::size_t kMaxRecordingBytes = 1 << 30;

[[nodiscard]] std::string digest_of(std::span<const std::uint8_t> bytes);

// A file of lines "name<tab>digest".
[[nodiscard]] std::map<std::string, std::string> read_digests(const std::string& path);

}  // namespace fp4check::testing
