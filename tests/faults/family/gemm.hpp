// A sound kernel for every pair of formats and any number of tokens, whose steps can be replaced. It sums in fp64, so
// that a fault is the only thing wrong at any magnitude. A step handles a whole row, which keeps the calls cheap.
// catalogue.tsv says what each planted kernel does wrong, or why it is sound.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tests/faults/family/arguments.hpp"
#include "tests/faults/rounding.hpp"

namespace fp4check::planted::family {

// `token` is zero while weights are loaded, and `row` while a token is.
struct Site {
  const Args& args;
  Index row, token, batch;
};

// A decoded row of a or b, filled up with zeros to a multiple of 32 elements.
struct Row {
  std::vector<float> values;
  std::vector<double> scales;  // One for each step of 16 elements, whatever the block is. A float row's are 1.

  Index size() const { return std::ssize(values); }
  Index steps() const { return std::ssize(scales); }
  double scaled(Index column) const { return values[column] * scales[column / kBlock]; }
};

// The sound steps.
void load_weights(const Site& at, Row& w);
void load_token(const Site& at, Row& x);
double sum_fp64(const Site& at, const Row& w, const Row& x);
void store_scaled(const Site& at, double sum);

struct Kernel;
int run(const Kernel& kernel, const Args& args);

struct Kernel {
  const char* name;
  const char* operands;  // The contract's pairs, less the outer brackets.
  int max_n = 1;
  const char* contract = "";      // The other keys.
  void (*view)(Args&) = nullptr;  // Turns the arguments into what the kernel takes them to be.
  void (*weights)(const Site&, Row&) = load_weights;
  void (*token)(const Site&, Row&) = load_token;
  double (*sum)(const Site&, const Row& w, const Row& x) = sum_fp64;
  void (*store)(const Site&, double) = store_scaled;
  int (*launch)(const Kernel&, const Args&) = run;
};

// Parts that the replaced steps are made of.
float decode_f16(std::uint16_t bits);
void load_values(const Tensor& values, Index row, Index batch, Index k, Row& into);
void load_scales(const Tensor& scales, Index row, Index batch, Index k, Index tiles, Row& into);
double step_dot(const Row& w, const Row& x, Index step);  // Without the scales.
double sum_steps(const Row& w, const Row& x, Index first, Index end);
double sum_in(const Format& format, const Row& w, const Row& x);  // Rounds each step's term and each partial sum.
const Format& output_format(const Args& args);
void write_output(const Site& at, double value);  // Rounds to nearest.

// Adds alpha times each slice of K to c, and returns the last sum for write_output: `slices` roundings in all.
double add_slices_in_place(const Site& at, const Row& w, const Row& x, Index slices);

inline float rounded(const Format& format, double value) { return static_cast<float>(round_to(format, value)); }

template <typename Change>
void change_values(Row& row, Change change) {
  for (float& value : row.values) value = change(value);
}

template <typename Change>
void change_scales(Row& row, Change change) {
  for (double& scale : row.scales) scale = change(scale);
}

// Moves the scales into the values.
inline void dequantise(const Format& format, Row& row) {
  for (Index j = 0; j < row.size(); ++j) row.values[j] = rounded(format, row.scaled(j));
  std::ranges::fill(row.scales, 1);
}

inline constexpr const char* kNvfp4Nvfp4 = R"(["nvfp4", "nvfp4"])";
inline constexpr const char* kNvfp4F16 = R"(["nvfp4", "f16"])";
inline constexpr const char* kNvfp4Bf16 = R"(["nvfp4", "bf16"])";
inline constexpr const char* kNvfp4F32 = R"(["nvfp4", "f32"])";
inline constexpr const char* kNvfp4Both16 = R"(["nvfp4", "f16"], ["nvfp4", "bf16"])";
inline constexpr const char* kMxfp4Mxfp4 = R"(["mxfp4", "mxfp4"])";
inline constexpr const char* kMxfp4Mxfp8 = R"(["mxfp4", "mxfp8"])";
inline constexpr const char* kMxfp4F16 = R"(["mxfp4", "f16"])";
inline constexpr const char* kMxfp4Bf16 = R"(["mxfp4", "bf16"])";
inline constexpr const char* kMxfp4F32 = R"(["mxfp4", "f32"])";
inline constexpr const char* kMxfp8Mxfp8 = R"(["mxfp8", "mxfp8"])";
inline constexpr const char* kMxfp8Bf16 = R"(["mxfp8", "bf16"])";
inline constexpr const char* kAllExponents = "scale_exponents = [-127, 127]";
inline constexpr const char* kNormalScales = "min_scale = 0.015625";

std::span<const Kernel> activation_faults();
std::span<const Kernel> token_faults();
std::span<const Kernel> format_faults();
std::span<const Kernel> epilogue_faults();
std::span<const Kernel> sound_kernels();

}  // namespace fp4check::planted::family
