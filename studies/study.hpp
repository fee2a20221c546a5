// What an accuracy study finds. docs/studies.md defines each measure.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "harness/contract/contract.hpp"
#include "weights/weights.hpp"

namespace fp4check {

// Bin 0 is an output equal to the reference's. Bin i is one that lies up to 2^(i - 1) ULPs from it; the last has no
// end.
inline constexpr std::size_t kUlpBins = 14;

// Root mean squares, each over that of the exact answers.
struct ErrorSplit {
  std::optional<double> quantisation;  // Missing where the weights were stored quantised.
  double arithmetic = 0, rounding = 0;
};

// ULPs are those of the output type, from the exact sum. Outputs that are not finite count as overflows alone.
struct Errors {
  std::int64_t outputs = 0;
  double median_ulps = 0, p99_ulps = 0, max_ulps = 0;
  double bias_ulps = 0;            // The mean, counted away from zero.
  double correctly_rounded = 0;    // A share, from 0 to 1.
  double bound_ulps = 0;           // The median of what the kernel's contract allows; 0 if that has no end.
  double bound_used = 0;           // The largest share of that; past 1 the output is wrong.
  std::int64_t overflows = 0;      // Infinity or NaN where the answer is finite.
  std::int64_t outside_bound = 0;  // Outputs that `check` would call wrong.
  std::array<std::int64_t, kUlpBins> histogram{};
  ErrorSplit split;
  std::int64_t requantised_blocks = 0;  // Of the inputs, to fit the contract.
};

enum class Sweep : std::uint8_t { kK, kScaleRange, kCancellation, kOutput, kDistribution, kLayer };

constexpr std::string_view name_of(Sweep sweep) {
  constexpr std::array<std::string_view, 6> kNames{"k",      "scale_range",  "cancellation",
                                                   "output", "distribution", "layer"};
  return kNames[static_cast<std::size_t>(sweep)];
}

// Every kernel of a study has the same settings, in the same order.
struct Point {
  Sweep sweep = Sweep::kK;
  std::string setting;  // "4096", "bf16", "heavy-tailed", or a tensor's name.
  double value = 0;     // The setting as a number, in the first three sweeps.
  Shape shape;
  OutputType output = OutputType::kF16;
  std::optional<Errors> errors;
  std::string why_none;  // The contract leaves it out, or the call failed.
};

// One term under each pair of scales.
enum class Overflow : std::uint8_t { kFine, kOverflows, kWrong, kAnswerTooLarge, kNotTried };

struct OverflowMap {
  std::vector<double> scales;           // Rising.
  std::vector<Overflow> cells;          // sfa picks the row, and sfb the column.
  std::optional<double> least_product;  // The smallest sfa * sfb that overflows.
};

// One kernel in one pair of formats.
struct KernelStudy {
  std::string name;
  bool is_model = false;  // One of the CPU models of the usual ways to add.
  DeviceKind device = DeviceKind::kCpu;
  bool is_emulated = false;
  std::string device_name, driver;  // The driver is empty on the CPU.
  std::optional<Contract> contract;
  Formats operands;
  OutputType output = OutputType::kF16;  // Of all points but those that sweep it.
  std::string why_not_run;               // If not empty, nothing below is filled in.
  std::string feeding;                   // How the inputs were fitted to its contract, if they were.
  std::string behaves_like;
  std::vector<Point> points;
  Errors typical;  // Over the layers, or without weights over the distributions.
  OverflowMap overflow;
  std::optional<std::int64_t> least_overflowing_k;  // Where terms of one sign overflow the sum and not the answer.
};

// The RMS change in the exact answers when operands are quantised, over the RMS of the answers before.
struct FormatCost {
  // Of one layer or distribution.
  struct Part {
    std::string setting;
    std::int64_t outputs = 0;
    double error = 0;
  };

  const Format* weights = nullptr;
  const Format* activations = nullptr;  // Null if they stay floats.
  bool is_stored = false;               // The weights came quantised, so what that had cost is not known.
  double error = 0;
  std::vector<Part> parts;
};

struct Study {
  std::string version;
  std::uint64_t seed = 0;
  std::string weights;                  // Their path, if any.
  std::vector<KernelStudy> kernels;     // The user's come before the models.
  std::vector<std::string> conclusion;  // Sentences; the first is the most important.
  std::vector<UnreadTensor> not_tried;  // Of the weights.
  std::vector<FormatCost> formats;
  MxRecipe recipe = MxRecipe::kFloor;
  std::string vectors;  // The path of the layers' tokens, unless they are Gaussian.

  bool has_one_pair() const {
    const auto ran = [](const KernelStudy& kernel) { return kernel.why_not_run.empty(); };
    return std::ranges::all_of(kernels, [&](const KernelStudy& kernel) {
      return !ran(kernel) || kernel.operands == std::ranges::find_if(kernels, ran)->operands;
    });
  }
  // From the best arithmetic to the worst, whatever the output type. The models come last.
  std::vector<const KernelStudy*> ranking() const {
    std::vector<const KernelStudy*> ranked(kernels.size());
    std::ranges::transform(kernels, ranked.begin(), [](const KernelStudy& kernel) { return &kernel; });
    std::ranges::sort(ranked, {}, [](const KernelStudy* kernel) {
      const Errors& errors = kernel->typical;
      return std::tuple(kernel->is_model, errors.outputs == 0, errors.overflows > 0, errors.split.arithmetic, kernel);
    });
    return ranked;
  }
};

}  // namespace fp4check
