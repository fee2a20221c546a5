// Runs a piece of PTX in the emulator or on the GPU, so that the two can be compared.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fp4check::testing {

// A tensor map for the first 128 bytes of a probe's `in`. Its tensor is the rest of `in` from byte 256 on, or `out`.
struct ProbeTensor {
  static constexpr std::size_t kStart = 256;

  unsigned type = 0;     // A CUtensorMapDataType up to that of fp32, where tensormap.replace has the same numbers.
  unsigned swizzle = 0;  // A CUtensorMapSwizzle.
  bool fills_with_nan = false;
  bool is_output = false;
  std::vector<std::uint64_t> sizes, strides;  // The first axis has no stride.
  std::vector<std::uint32_t> box;
};

// A module with `.entry probe(.param .u64 in, .param .u64 out)`. Both are global buffers aligned to 256 bytes, and
// `out` starts as zeros.
struct Probe {
  std::string ptx;
  unsigned blocks = 1, threads = 32;
  std::vector<std::uint8_t> input;
  std::size_t output_bytes = 0;
  std::uint64_t seed = 0;  // Of the emulator's warp order.
  int architecture = 90;   // That it emulates.
  unsigned cluster = 1;    // Blocks in each, for the emulator. A GPU goes by the module's .reqnctapercluster.
  std::optional<ProbeTensor> tensor;
};

// Both return `out`, and may be called from several threads at once.
// Throws ptx::emulator::Fault or ptx::Unsupported.
[[nodiscard]] std::vector<std::uint8_t> emulate(const Probe& probe);
// Throws std::runtime_error with the compiler's log or the driver's error.
[[nodiscard]] std::vector<std::uint8_t> run_on_gpu(const Probe& probe);

// Such as "{%r4, %r5}".
[[nodiscard]] std::string register_list(int first, int count);
// The text with each line counted as that line of k.cu, which must be file 1.
[[nodiscard]] std::string with_line_numbers(std::string_view body);
// What the emulator throws, or nothing.
[[nodiscard]] std::string report_of(const Probe& probe);

// The rows of the emulator's instruction table that no instruction of these modules is decoded by.
[[nodiscard]] std::vector<std::string> table_rows_not_used_by(const std::vector<std::string>& modules);

}  // namespace fp4check::testing
