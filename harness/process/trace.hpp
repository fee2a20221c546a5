// What a kernel did during one call, as far as it can be seen from outside. It guides the fuzzer and judges nothing.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace fp4check {

struct LaunchSize {
  std::array<std::uint32_t, 3> grid{}, block{};
  std::uint32_t shared_bytes = 0;
};

struct KernelLaunch {
  std::string symbol;  // Mangled.
  LaunchSize size;
};

// Two numbers that the kernel's code compared and found to differ.
struct Comparison {
  double have = 0, want = 0;   // `want` is the constant, if one of them is.
  std::uint32_t if_equal = 0;  // The place that equal numbers would have reached.
  bool is_float = false;
};

struct Trace {
  std::vector<KernelLaunch> launches;
  std::vector<std::uint32_t> places;  // Of code built with coverage: its blocks, and the outcomes of its comparisons.
  std::vector<Comparison> comparisons;
};

}  // namespace fp4check
