#include "tests/ptx/emulator/digests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "base/files.hpp"

namespace fp4check::testing {

std::string digest_of(std::span<const std::uint8_t> bytes) {
  std::uint64_t state = bytes.size();
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
    // Each step is a bijection, and the shift keeps flips of two top bits from cancelling.
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    state = (state ^ state >> 32) * 0xBF58476D1CE4E5B9;
  }
  return fmt::format("{:016x}", state);
}

std::map<std::string, std::string> read_digests(const std::string& path) {
  std::istringstream lines(read_file(path, kMaxRecordingBytes));
  std::map<std::string, std::string> digests;
  for (std::string name; std::getline(lines, name, '\t');) std::getline(lines, digests[name]);
  return digests;
}

}  // namespace fp4check::testing
