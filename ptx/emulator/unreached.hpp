// Which source lines no launch has run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {

struct KernelReach {
  const Kernel* kernel = nullptr;
  std::span<const U8> reached;  // A flag for each basic block.
};

// Such as "kernel.cu:40-47", each line of which has code. A line counts as run if any copy of it was, in any kernel.
[[nodiscard]] std::vector<std::string> unreached_lines(std::span<const KernelReach> kernels);

}  // namespace fp4check::ptx::emulator
