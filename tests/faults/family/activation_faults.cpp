// Faults in how fp16, bf16 and fp32 activations are read and multiplied.
#include "tests/faults/family/gemm.hpp"

namespace fp4check::planted::family {
namespace {

constexpr Format kTf32{11, -126, kF32.largest};
constexpr float kLeastNormalF16 = 0x1p-14F;

template <float (*Change)(float)>
void load_changed(const Site& at, Row& x) {
  load_token(at, x);
  change_values(x, Change);
}

float flushed(float value) { return std::abs(value) < kLeastNormalF16 ? 0 : value; }
float through_f16(float value) { return rounded(kF16, value); }
float through_bf16(float value) { return rounded(kBf16, value); }
float through_tf32(float value) { return rounded(kTf32, value); }
float saturated(float value) { return std::clamp(value, -65504.0F, 65504.0F); }

float with_implicit_one(float value) {
  if (value == 0 || std::abs(value) >= kLeastNormalF16) return value;
  return (value + std::copysign(kLeastNormalF16, value)) / 2;
}

float as_two_bf16(float value) {
  const double high = truncate_to(kBf16, value);
  return static_cast<float>(high + truncate_to(kBf16, value - high));
}

float largest_magnitude(std::span<const float> values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

void load_as_int8(const Site& at, Row& x) {
  load_token(at, x);
  for (Index first = 0; first < x.size(); first += kMxBlock) {
    const auto block = std::span(x.values).subspan(first, kMxBlock);
    const double unit = largest_magnitude(block) / 127.0;
    if (unit == 0) continue;
    for (float& value : block) value = static_cast<float>(std::rint(value / unit) * unit);
  }
}

void load_tail_as_f16(const Site& at, Row& x) {
  load_token(at, x);
  for (Index j = round_down(at.args.k, 8); j < at.args.k; ++j) x.values[j] = decode_f16(bf16_bits(x.values[j]));
}

void load_pairs_unmasked(const Site& at, Row& x) {
  load_token(at, x);
  for (Index j = 1; j < at.args.k; j += 2) {
    x.values[j] = std::bit_cast<float>(std::bit_cast<std::uint32_t>(x.values[j]) | bf16_bits(x.values[j - 1]));
  }
}

void load_with_short_outlier_list(const Site& at, Row& x) {
  constexpr float kThreshold = 1024;
  load_token(at, x);
  int room = 32;
  for (float& value : x.values) {
    if (std::abs(value) > kThreshold && --room < 0) value = std::copysign(kThreshold, value);
  }
}

void load_skipping_small_blocks(const Site& at, Row& x) {
  load_token(at, x);
  for (Index step = 0; step < x.steps(); ++step) {
    if (largest_magnitude(std::span(x.values).subspan(step * kBlock, kBlock)) < 1e-8F) x.scales[step] = 0;
  }
}

// Brings the token into fp16's range by a power of two, which is exact for all but its smallest elements.
void load_normalised_to_f16(const Site& at, Row& x) {
  load_token(at, x);
  const double unit = spacing(kF16, std::max(largest_magnitude(x.values), 1.0F)) / 16;
  change_values(x, [unit](float value) { return static_cast<float>(round_to(kF16, value / unit) * unit); });
}

double sum_f16_products(const Site&, const Row& w, const Row& x) {
  double sum = 0;
  for (Index j = 0; j < w.size(); ++j) sum += round_to(kF16, w.values[j] * x.values[j]) * w.scales[j / kBlock];
  return sum;
}

// Integer decoders leave an offset in each weight, and take it out again with the sum of the activations.
double sum_with_offset_weights(const Site&, const Row& w, const Row& x) {
  constexpr float kOffset = 1024;
  double sum = 0;
  for (Index step = 0; step < w.steps(); ++step) {
    float dot = 0;
    float total = 0;
    for (Index j = step * kBlock; j < (step + 1) * kBlock; ++j) {
      dot += (w.values[j] + kOffset) * x.values[j];
      total += x.values[j];
    }
    sum += (dot - kOffset * total) * w.scales[step];
  }
  return sum;
}

constexpr Kernel kKernels[] = {
    {.name = "x_taken_to_be_aligned_like_a",
     .operands = kNvfp4Bf16,
     .contract = "alignment = 16\nk_multiple = 256\nlayouts = [\"dense\"]",
     .view =
         [](Args& args) {
           const auto past_32 = [](const Tensor& tensor) { return reinterpret_cast<std::uintptr_t>(tensor.data) % 32; };
           if (past_32(args.a) == 0) args.b.data = static_cast<std::uint8_t*>(args.b.data) - past_32(args.b);
         }},
    {.name = "x_f16_subnormals_flushed", .operands = kNvfp4F16, .token = load_changed<flushed>},
    {.name = "x_f16_subnormals_as_normal", .operands = kMxfp4F16, .token = load_changed<with_implicit_one>},
    {.name = "x_f16_through_bf16", .operands = kNvfp4Both16, .token = load_changed<through_bf16>},
    {.name = "x_bf16_through_f16", .operands = kNvfp4Both16, .token = load_changed<through_f16>},
    {.name = "x_bf16_saturated_at_65504", .operands = kMxfp4Bf16, .token = load_changed<saturated>},
    {.name = "x_bf16_normalised_to_f16", .operands = kNvfp4Bf16, .token = load_normalised_to_f16},
    {.name = "x_bf16_read_as_f16", .operands = kNvfp4Both16, .view = [](Args& args) { args.b.type = FP4CHECK_F16; }},
    {.name = "x_bf16_tail_read_as_f16", .operands = kNvfp4Bf16, .token = load_tail_as_f16},
    {.name = "x_bf16_pairs_unmasked", .operands = kNvfp4Bf16, .token = load_pairs_unmasked},
    {.name = "x_f32_through_tf32", .operands = kMxfp4F32, .token = load_changed<through_tf32>},
    {.name = "x_f32_as_two_bf16", .operands = kNvfp4F32, .token = load_changed<as_two_bf16>},
    {.name = "x_quantised_to_int8", .operands = kMxfp4F32, .max_n = 8, .token = load_as_int8},
    {.name = "x_outlier_list_full", .operands = kNvfp4F16, .token = load_with_short_outlier_list},
    {.name = "x_small_blocks_skipped", .operands = kNvfp4Bf16, .token = load_skipping_small_blocks},
    {.name = "x_products_in_f16", .operands = kNvfp4F16, .sum = sum_f16_products},
    {.name = "x_offset_weights_cancel", .operands = kNvfp4F16, .sum = sum_with_offset_weights},
    {.name = "x_odd_element_dropped",
     .operands = kMxfp4F16,
     .token =
         [](const Site& at, Row& x) {
           load_token(at, x);
           if (at.args.k % 2 != 0) x.values[at.args.k - 1] = 0;
         }},
    {.name = "x_f32_column_stride_ignored",
     .operands = R"(["nvfp4", "bf16"], ["nvfp4", "f32"])",
     .view =
         [](Args& args) {
           if (args.b.type == FP4CHECK_F32) args.b.col_stride = 4;
         }},
    {.name = "x_padding_times_zero",
     .operands = kNvfp4F16,
     .max_n = 4,
     .contract = "alignment = 16\nlayouts = [\"padded\"]",
     .token =
         [](const Site& at, Row& x) {
           load_token(at, x);
           load_values(at.args.b, at.token, at.batch, round_up(at.args.k, 8), x);
         }},
};

}  // namespace

std::span<const Kernel> activation_faults() { return kKernels; }

}  // namespace fp4check::planted::family
