// What is known of a kernel that runs in the emulator.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fp4check {

inline constexpr const char* kDefaultEmulatedArchitecture = "sm_100a";

// The emulator counts its work, so that what it has time for is the same on every machine. This much takes two cores
// about a second.
inline constexpr std::int64_t kWorkOfASecond = 100'000'000;

// How much of its code the calls so far have run.
struct PtxCoverage {
  std::int64_t reached_blocks = 0, blocks = 0;  // Basic blocks of its PTX.
  std::vector<std::string> unreached;           // Source lines, such as "kernel.cu:40-47".
};

// Empty if this build, on this processor, can emulate.
[[nodiscard]] std::string why_no_emulator();

// Takes sm_90, compute_90 or 90, and returns the first form. Throws an InputError that starts with `origin`.
[[nodiscard]] std::string parse_architecture(const std::string& text, const std::string& origin);

// The architecture to emulate, if `reason` says that a kernel could not run on a GPU because it is for another.
[[nodiscard]] std::optional<std::string> architecture_wanted_by(const std::string& reason);

}  // namespace fp4check
