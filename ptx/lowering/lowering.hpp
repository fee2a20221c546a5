// Rewrites the PTX instructions that a GPU lacks into ones that it has, with the same results.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fp4check::ptx {

// How the message about an instruction with no rewrite begins.
inline constexpr std::string_view kCannotLower = "cannot lower ";

struct LoweredPtx {
  std::string text;                  // Every line keeps its number, so that ptxas's messages still fit the original.
  std::vector<std::string> lowered;  // The names of the rewritten instructions: sorted, each once.
};

// The target with every feature of a device: "80" for 80, and "90a" for 90.
[[nodiscard]] std::string full_target(int gpu_architecture);

// Also sets .target to the device's. Accepts any bytes: what it does not know is left for ptxas to judge.
// Throws CannotCheck, naming the instruction, when the device lacks one that has no rewrite.
[[nodiscard]] LoweredPtx lower_ptx(std::string_view ptx, int gpu_architecture);

}  // namespace fp4check::ptx
