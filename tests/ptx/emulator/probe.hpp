// Runs a piece of PTX in the emulator or on the GPU, so that the two can be compared.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fp4check::testing {

// A module with `.entry probe(.param .u64 in, .param .u64 out)`. Both are global buffers aligned to 256 bytes, and
// `out` starts as zeros.
struct Probe {
  std::string ptx;
  unsigned blocks = 1, threads = 32;
  std::vector<std::uint8_t> input;
  std::size_t output_bytes = 0;
  std::uint64_t seed = 0;  // Of the emulator's warp order.
  int architecture = 90;   // That it emulates.
  unsigned cluster = 1;    // Blocks in each, for the emulator.
};

// Both return `out`, and may be called from several threads at once.
// Throws ptx::emulator::Fault or ptx::Unsupported.
[[nodiscard]] std::vector<std::uint8_t> emulate(const Probe& probe);
// Throws std::runtime_error with the compiler's log or the driver's error.
[[nodiscard]] std::vector<std::uint8_t> run_on_gpu(const Probe& probe);

// The text with each line counted as that line of k.cu, which must be file 1.
[[nodiscard]] std::string with_line_numbers(std::string_view body);
// What the emulator throws, or nothing.
[[nodiscard]] std::string report_of(const Probe& probe);

// The rows of the emulator's instruction table that no instruction of these modules is decoded by.
[[nodiscard]] std::vector<std::string> table_rows_not_used_by(const std::vector<std::string>& modules);

}  // namespace fp4check::testing
