// Faults in blocks of 32, E8M0 scales, MXFP8 codes and small E4M3 scales, and in one pair of formats among several.
#include "tests/faults/family/gemm.hpp"

namespace fp4check::planted::family {
namespace {

constexpr const char* kMxPairs = R"(["mxfp4", "mxfp4"], ["mxfp4", "mxfp8"], ["mxfp8", "mxfp4"], ["mxfp8", "mxfp8"])";
constexpr const char* kWeightOnlyPairs = R"(["nvfp4", "f16"], ["nvfp4", "bf16"], ["mxfp4", "f16"], ["mxfp4", "bf16"])";

template <double (*Change)(double)>
void load_changed_sfa(const Site& at, Row& w) {
  load_weights(at, w);
  change_scales(w, Change);
}

double code_0_as_zero(double scale) { return scale == 0x1p-127 ? 0 : scale; }
double doubled_in_fp32(double scale) { return round_to(kF32, 2 * scale) / 2; }
double through_f16(double scale) { return round_to(kF16, scale); }
double shifted_into_f16(double scale) { return scale < 0x1p-14 ? 0 : scale; }
double subnormal_as_zero(double scale) { return scale < 0x1p-6 ? 0 : scale; }
double least_normal_as_zero(double scale) { return scale <= 0x1p-6 ? 0 : scale; }
double raised_to_least_normal(double scale) { return std::max(scale, 0x1p-6); }

void load_fourth_code_0_as_zero(const Site& at, Row& w) {
  load_weights(at, w);
  for (Index step = 0; step < w.steps(); ++step) {
    if (step / 2 % 4 == 3) w.scales[step] = code_0_as_zero(w.scales[step]);
  }
}

void load_through_f16_for_many_tokens(const Site& at, Row& w) {
  load_weights(at, w);
  if (at.args.n > 8) change_scales(w, through_f16);
}

// Sixteen parts take turns of 64 steps.
void load_nans_of_first_part(const Site& at, Row& w) {
  load_weights(at, w);
  for (Index step = 0; step < w.steps() && at.args.k >= 65536; ++step) {
    if (step % 1024 >= 64 && std::isnan(w.scales[step])) w.scales[step] = 0;
  }
}

void load_with_tiles(const Site& at, Index tiles, Row& w) {
  load_values(at.args.a, at.row, at.batch, at.args.k, w);
  load_scales(at.args.sfa, at.row, at.batch, at.args.k, tiles, w);
}

// Step s takes the scale of block s, as if blocks held 16 elements. The index is clamped to the row.
void index_scales_by_16(Row& row) {
  for (Index step = 0; step < row.steps(); ++step) row.scales[step] = row.scales[std::min(2 * step, row.steps() - 1)];
}

void load_in_gguf_order(const Site& at, Row& w) {
  load_weights(at, w);
  for (Index first = 0; first + kMxBlock <= at.args.k; first += kMxBlock) {
    float packed[kMxBlock];
    std::copy_n(&w.values[first], kMxBlock, packed);
    for (Index j = 0; j < kMxBlock; ++j) w.values[first + j / 2 + j % 2 * kBlock] = packed[j];
  }
}

void load_negative_zero_as_nan(const Site& at, Row& x) {
  load_token(at, x);
  for (Index j = 0; j < at.args.k; ++j) {
    if (*address(at.args.b, at.token, j, at.batch) == 0x80) x.values[j] = NAN;
  }
}

// Runs to the end of the scale tile with the last block's values, trusting a zero byte to cancel them.
double sum_whole_scale_tiles(const Site& at, const Row& w, const Row& x) {
  const Index last = w.steps() - 2;
  const auto spare_blocks = static_cast<double>(round_up(w.steps(), 8) - w.steps()) / 2;
  return sum_fp64(at, w, x) + spare_blocks * (step_dot(w, x, last) + step_dot(w, x, last + 1)) * 0x1p-127;
}

double sum_with_clamped_exponents(const Site&, const Row& w, const Row& x) {
  double sum = 0;
  for (Index step = 0; step < w.steps(); ++step) {
    sum += step_dot(w, x, step) * std::clamp(w.scales[step] * x.scales[step], 0x1p-64, 0x1p63);
  }
  return sum;
}

double sum_with_short_block_dots(const Site&, const Row& w, const Row& x) {
  constexpr Format kFourteenBits{14, -126, kF32.largest};
  double sum = 0;
  for (Index step = 0; step < w.steps(); step += 2) {
    sum +=
        truncate_to(kFourteenBits, step_dot(w, x, step) + step_dot(w, x, step + 1)) * w.scales[step] * x.scales[step];
  }
  return sum;
}

void keep_b_type_of_last_plan(Args& args) {
  static Args plan{};
  if (plan.m != args.m || plan.k != args.k || plan.a.type != args.a.type) plan = args;
  args.b.type = plan.b.type;
}

constexpr Kernel kKernels[] = {
    {.name = "mx_sfa_indexed_by_16",
     .operands = kMxfp4Bf16,
     .weights =
         [](const Site& at, Row& w) {
           load_weights(at, w);
           index_scales_by_16(w);
         }},
    {.name = "mx_half_block_dropped",
     .operands = kMxfp4Mxfp4,
     .contract = "k_multiple = 16",
     .sum = [](const Site& at, const Row& w, const Row& x) { return sum_steps(w, x, 0, at.args.k / kMxBlock * 2); }},
    {.name = "mx_partial_block_takes_previous",
     .operands = kMxfp4F16,
     .weights =
         [](const Site& at, Row& w) {
           load_weights(at, w);
           const Index tail = at.args.k / kMxBlock * 2;
           if (tail > 0) std::fill(w.scales.begin() + tail, w.scales.end(), w.scales[tail - 1]);
         }},
    {.name = "mx_nibbles_in_gguf_order", .operands = kMxfp4F32, .weights = load_in_gguf_order},
    {.name = "mx_tiles_counted_by_64",
     .operands = kMxfp4Bf16,
     .contract = R"(scale_layouts = ["linear", "128x4"])",
     .weights = [](const Site& at, Row& w) { load_with_tiles(at, ceil_div(at.args.k, 64), w); }},
    {.name = "mx_tile_count_floored",
     .operands = kMxfp4Mxfp8,
     .contract = "k_multiple = 64\nscale_layouts = [\"128x4\"]",
     .weights = [](const Site& at, Row& w) { load_with_tiles(at, std::max<Index>(at.args.k / 128, 1), w); }},
    {.name = "mx_zero_padding_summed",
     .operands = kMxfp4Bf16,
     .contract = "scale_exponents = [-127, 127]\nscale_layouts = [\"128x4\"]\nscale_padding = \"zero\"",
     .sum = sum_whole_scale_tiles},
    {.name = "e8m0_code_0_as_zero",
     .operands = kMxfp4Bf16,
     .contract = kAllExponents,
     .weights = load_changed_sfa<code_0_as_zero>},
    {.name = "e8m0_fourth_code_0_as_zero",
     .operands = kMxfp4Bf16,
     .contract = kAllExponents,
     .weights = load_fourth_code_0_as_zero},
    {.name = "e8m0_through_f16_for_many_tokens",
     .operands = kMxfp4F16,
     .max_n = 16,
     .weights = load_through_f16_for_many_tokens},
    {.name = "nan_lost_in_split_row",
     .operands = kNvfp4Nvfp4,
     .contract = "nan_scales = true",
     .weights = load_nans_of_first_part},
    {.name = "e8m0_code_254_overflows",
     .operands = kMxfp4F32,
     .contract = kAllExponents,
     .weights = load_changed_sfa<doubled_in_fp32>},
    {.name = "e8m0_through_f16", .operands = kMxfp4F16, .weights = load_changed_sfa<through_f16>},
    {.name = "e8m0_limit_off_by_one",
     .operands = kMxfp4F16,
     .contract = "scale_exponents = [-15, 15]",
     .weights = load_changed_sfa<shifted_into_f16>},
    {.name = "e8m0_weights_overflow_f16",
     .operands = kMxfp4F16,
     .contract = "scale_exponents = [-14, 15]",
     .weights =
         [](const Site& at, Row& w) {
           load_weights(at, w);
           dequantise(kF16, w);
         }},
    {.name = "e8m0_exponent_sum_clamped", .operands = kMxfp4Mxfp4, .sum = sum_with_clamped_exponents},
    {.name = "mxfp8_subnormals_flushed",
     .operands = kMxfp8Bf16,
     .weights =
         [](const Site& at, Row& w) {
           load_weights(at, w);
           change_values(w, [](float value) { return std::abs(value) < 0x1p-6F ? 0 : value; });
         }},
    {.name = "mxfp8_saturated_at_240",
     .operands = kMxfp4Mxfp8,
     .token =
         [](const Site& at, Row& x) {
           load_token(at, x);
           change_values(x, [](float value) { return std::clamp(value, -240.0F, 240.0F); });
         }},
    {.name = "mxfp8_negative_zero_as_nan", .operands = kMxfp8Mxfp8, .token = load_negative_zero_as_nan},
    {.name = "mxfp8_block_dots_in_14_bits", .operands = kMxfp8Mxfp8, .sum = sum_with_short_block_dots},
    {.name = "mxfp8_row_stride_as_packed",
     .operands = R"(["mxfp4", "bf16"], ["mxfp8", "bf16"])",
     .contract = R"(layouts = ["dense"])",
     .view = [](Args& args) { args.a.row_stride = row_bytes(args); }},
    {.name = "small_scales_zeroed", .operands = kNvfp4F16, .max_n = 8, .weights = load_changed_sfa<subnormal_as_zero>},
    {.name = "min_scale_itself_zeroed",
     .operands = kNvfp4Bf16,
     .contract = kNormalScales,
     .weights = load_changed_sfa<least_normal_as_zero>},
    {.name = "zero_scale_raised_to_min_scale",
     .operands = kNvfp4F16,
     .contract = kNormalScales,
     .weights = load_changed_sfa<raised_to_least_normal>},
    {.name = "pair_mxfp8_mxfp4_swaps_nibbles",
     .operands = kMxPairs,
     .token =
         [](const Site& at, Row& x) {
           load_token(at, x);
           if (at.args.a.type != FP4CHECK_E4M3 || at.args.b.type != FP4CHECK_E2M1X2) return;
           for (Index j = 0; j < x.size(); j += 2) std::swap(x.values[j], x.values[j + 1]);
         }},
    {.name = "pair_sfb_takes_block_of_a",
     .operands = R"(["nvfp4", "nvfp4"], ["mxfp4", "mxfp8"], ["nvfp4", "mxfp8"])",
     .token =
         [](const Site& at, Row& x) {
           load_token(at, x);
           if (block_of(at.args.sfa) < block_of(at.args.sfb)) index_scales_by_16(x);
         }},
    {.name = "pair_mxfp4_f16_scales_in_f16",
     .operands = kWeightOnlyPairs,
     .max_n = 4,
     .weights =
         [](const Site& at, Row& w) {
           load_weights(at, w);
           if (at.args.b.type == FP4CHECK_F16) change_scales(w, through_f16);
         }},
    {.name = "pair_mxfp4_bf16_loses_last_token",
     .operands = kWeightOnlyPairs,
     .max_n = 8,
     .view =
         [](Args& args) {
           if (args.sfa.type == FP4CHECK_E8M0 && args.b.type == FP4CHECK_BF16 && args.n > 4) args.n &= ~Index{1};
         }},
    {.name = "pair_cached_by_shape", .operands = kNvfp4Both16, .view = keep_b_type_of_last_plan},
};

}  // namespace

std::span<const Kernel> format_faults() { return kKernels; }

}  // namespace fp4check::planted::family
