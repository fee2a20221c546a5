// Runs instructions whose operands are spread over a warp.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check::testing {

using WarpRegisters = std::array<std::array<std::uint32_t, 32>, 16>;

// The body finds the registers as %r0 to %r15, and what it leaves there is the result. It also has %t, the thread;
// %low, which holds in 16 lanes; `tile`, 1,024 bytes of shared memory; and %own, the address of 16 for each thread.
// Its lines count as those of k.cu.
[[nodiscard]] std::string warp_module(std::string_view body);
[[nodiscard]] WarpRegisters run_on_warp(std::string_view body, const WarpRegisters& registers, int architecture = 120);
// What the emulator reports, if anything.
[[nodiscard]] std::string fault_on_warp(std::string_view body, unsigned threads = 32);

// All that the tests of those names run.
[[nodiscard]] std::vector<std::string> matrix_move_instructions();
[[nodiscard]] std::vector<std::string> mma_instructions();
[[nodiscard]] std::vector<std::string> async_unit_modules();

}  // namespace fp4check::testing
