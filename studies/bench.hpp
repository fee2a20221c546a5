// Times a kernel against one that only reads the same bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/process/runner.hpp"

namespace fp4check {

// The shapes by which the contest ranked its kernels.
inline const std::vector<Shape> kRankedShapes{{7168, 16384, 1}, {4096, 7168, 8}, {7168, 2048, 4}};

struct Quantiles {
  double median = 0, low = 0, high = 0;  // Seconds; low and high are the 10th and 90th percentiles.
};

[[nodiscard]] Quantiles quantiles_of(std::vector<double> samples);

struct Measurement {
  Shape shape;
  Tiling scales = Tiling::kLinear;
  Formats formats;
  bool wrong = false;
  std::string remark;  // What was wrong, or why there is no time.
  std::optional<Quantiles> kernel, read_only;

  // Of a and sfa, which is nearly all that a GEMV moves.
  std::int64_t bytes() const {
    return shape.m * shape.l * (formats.a->row_bytes(shape.k) + formats.a->blocks(shape.k));
  }
  double ratio() const { return kernel->median / read_only->median; }
};

struct BenchOptions {
  std::optional<Tiling> scales;  // By default, the first that each scale tensor may have.
  int runs = 1;
  std::uint64_t seed = 0;
};

// In the contract's first pair of formats.
[[nodiscard]] Measurement measure(Runner& runner, const Contract& contract, const Shape& shape,
                                  const BenchOptions& options);

}  // namespace fp4check
