// Kernels that keep their contracts, each in the way of some library.
#include "tests/faults/family/gemm.hpp"

namespace fp4check::planted::family {
namespace {

template <const Format& Type>
void load_dequantised(const Site& at, Row& w) {
  load_weights(at, w);
  dequantise(Type, w);
}

// Like Marlin, loses the scales that are subnormal in E4M3.
void load_without_small_scales(const Site& at, Row& w) {
  load_weights(at, w);
  change_scales(w, [](double scale) { return scale < 0x1p-6 ? 0 : scale; });
  dequantise(at.args.b.type == FP4CHECK_F16 ? kF16 : kBf16, w);
}

// For dequantised weights and float tokens: one fp32 chain.
double sum_elements(const Site&, const Row& w, const Row& x) {
  float sum = 0;
  for (Index j = 0; j < w.size(); ++j) sum += w.values[j] * x.values[j];
  return sum;
}

// For the same operands: 32 fp32 lanes, added pairwise.
double sum_lanes(const Site&, const Row& w, const Row& x) {
  float lanes[kMxBlock] = {};
  for (Index first = 0; first < w.size(); first += kMxBlock) {
    for (Index lane = 0; lane < kMxBlock; ++lane) lanes[lane] += w.values[first + lane] * x.values[first + lane];
  }
  for (Index half = kMxBlock / 2; half > 0; half /= 2) {
    for (Index lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
  }
  return lanes[0];
}

// For the same operands: one fused multiply-add an element, in bf16.
double sum_bf16_elements(const Site&, const Row& w, const Row& x) {
  double sum = 0;
  for (Index j = 0; j < w.size(); ++j) sum = round_to(kBf16, sum + double{w.values[j]} * x.values[j]);
  return sum;
}

// Not for bf16 or fp32 tokens, whose unscaled dot product can leave fp32's range when the scaled one does not.
double sum_blocks_then_scale(const Site& at, const Row& w, const Row& x) {
  const Index block =
      at.args.sfb.data == nullptr ? block_of(at.args.sfa) : std::min(block_of(at.args.sfa), block_of(at.args.sfb));
  float sum = 0;
  for (Index first = 0; first < w.size(); first += block) {
    float dot = 0;
    for (Index j = first; j < first + block; ++j) dot += w.values[j] * x.values[j];
    sum += dot * (static_cast<float>(w.scales[first / kBlock]) * static_cast<float>(x.scales[first / kBlock]));
  }
  return sum;
}

double sum_fp32(const Site&, const Row& w, const Row& x) { return sum_in(kF32, w, x); }

void store_fp32(const Site& at, double sum) { write_output(at, static_cast<float>(sum) * at.args.alpha); }

void store_with_pointed_alpha(const Site& at, double sum) {
  write_output(at, static_cast<float>(sum) * pointed_alpha(at.args));
}

// A sum outside the output type's normal range stays as it is, since alpha may bring it back.
void store_after_cast(const Site& at, double sum) {
  const Format& format = output_format(at.args);
  const double cast = round_to(format, sum);
  const bool normal = std::isfinite(cast) && spacing(format, sum) > spacing(format, 0);
  store_fp32(at, normal ? cast : sum);
}

// Computes whole tiles of 8 tokens. The unused ones repeat the last token and are not stored.
int run_masked_tiles(const Kernel& kernel, const Args& args) {
  constexpr Index kTile = 8;
  Row tile[kTile];
  Row w;
  for (Index batch = 0; batch < args.l; ++batch) {
    for (Index first = round_down(args.n - 1, kTile); first >= 0; first -= kTile) {
      for (Index t = 0; t < kTile; ++t) kernel.token({args, 0, std::min(first + t, args.n - 1), batch}, tile[t]);
      for (Index row = 0; row < args.m; ++row) {
        kernel.weights({args, row, 0, batch}, w);
        for (Index t = 0; t < kTile && first + t < args.n; ++t) {
          const Site at{args, row, first + t, batch};
          kernel.store(at, kernel.sum(at, w, tile[t]));
        }
      }
    }
  }
  return FP4CHECK_OK;
}

// Reads 16 bytes at a time, into the padding, and masks what is past K.
void load_by_vectors(const Site& at, Row& x) {
  load_token(at, x);
  load_values(at.args.b, at.token, at.batch, round_up(at.args.k, 16 / float_bytes(at.args.b)), x);
  std::fill(x.values.begin() + at.args.k, x.values.end(), 0.0F);
}

constexpr Kernel kKernels[] = {
    {.name = "sound_dequantised_to_f16",
     .operands = kNvfp4F16,
     .max_n = 4,
     .weights = load_dequantised<kF16>,
     .sum = sum_elements,
     .store = store_fp32},
    {.name = "sound_dequantised_to_bf16",
     .operands = R"(["nvfp4", "bf16"], ["mxfp4", "bf16"])",
     .max_n = 4,
     .weights = load_dequantised<kBf16>,
     .sum = sum_lanes,
     .store = store_fp32},
    {.name = "sound_f32_tokens",
     .operands = R"(["mxfp4", "f32"], ["mxfp8", "f32"])",
     .max_n = 8,
     .weights = load_dequantised<kF32>,
     .sum = sum_lanes,
     .store = store_fp32},
    {.name = "sound_block_sums_then_scale",
     .operands = R"(["mxfp4", "f16"], ["mxfp8", "mxfp8"])",
     .max_n = 2,
     .sum = sum_blocks_then_scale,
     .store = store_fp32},
    {.name = "sound_alpha_through_pointer", .operands = kNvfp4Bf16, .sum = sum_fp32, .store = store_with_pointed_alpha},
    {.name = "sound_alpha_after_cast",
     .operands = kNvfp4Nvfp4,
     .max_n = 4,
     .contract = "output_roundings = 2",
     .sum = sum_blocks_then_scale,
     .store = store_after_cast},
    {.name = "sound_split_in_place",
     .operands = kNvfp4Both16,
     .max_n = 4,
     .contract = "output_roundings = 4",
     .sum = [](const Site& at, const Row& w, const Row& x) { return add_slices_in_place(at, w, x, 4); },
     .store = write_output},
    {.name = "sound_bf16_by_block",
     .operands = kMxfp4Bf16,
     .max_n = 2,
     .contract = R"(accumulate = "bf16")",
     .sum = [](const Site&, const Row& w, const Row& x) { return sum_in(kBf16, w, x); },
     .store = store_fp32},
    {.name = "sound_bf16_by_element",
     .operands = kNvfp4Bf16,
     .contract = R"(accumulate = "bf16")",
     .weights = load_dequantised<kBf16>,
     .sum = sum_bf16_elements,
     .store = store_fp32},
    {.name = "sound_min_scale",
     .operands = kNvfp4Both16,
     .max_n = 8,
     .contract = kNormalScales,
     .weights = load_without_small_scales,
     .sum = sum_lanes,
     .store = store_with_pointed_alpha},
    {.name = "sound_e8m0_in_f16",
     .operands = kMxfp4F16,
     .contract = "scale_exponents = [-14, 13]",
     .weights = load_dequantised<kF16>,
     .sum = sum_lanes,
     .store = store_fp32},
    {.name = "sound_all_exponents",
     .operands = R"(["mxfp4", "mxfp4"], ["mxfp4", "bf16"])",
     .max_n = 2,
     .contract = kAllExponents},
    {.name = "sound_layout_for_each_operand",
     .operands = kNvfp4Nvfp4,
     .max_n = 16,
     .contract = "sfa_layouts = [\"128x4\"]\nsfb_layouts = [\"linear\"]\nm_multiple = 2\nk_multiple = 32\n"
                 "layouts = [\"dense\"]",
     .view =
         [](Args& args) {
           args.sfa.layout = FP4CHECK_SWIZZLE_128X4;
           args.sfb = {args.sfb.data, FP4CHECK_E4M3, FP4CHECK_LINEAR, block_count(args), 1, args.sfb.batch_stride};
         },
     .sum = sum_blocks_then_scale,
     .store = store_with_pointed_alpha},
    {.name = "sound_masked_token_tiles",
     .operands = kMxfp4Bf16,
     .max_n = 16,
     .weights = load_dequantised<kBf16>,
     .sum = sum_lanes,
     .store = store_fp32,
     .launch = run_masked_tiles},
    {.name = "sound_whole_token_tiles",
     .operands = kMxfp4Mxfp8,
     .max_n = 32,
     .contract = "n_multiple = 8",
     .view = [](Args& args) { args.n = round_up(args.n, 8); },
     .sum = sum_blocks_then_scale,
     .store = store_fp32},
    {.name = "sound_token_vectors",
     .operands = R"(["nvfp4", "f16"], ["nvfp4", "f32"])",
     .max_n = 4,
     .contract = "alignment = 16\nlayouts = [\"padded\"]",
     .token = load_by_vectors,
     .sum = sum_fp32,
     .store = store_fp32},
    {.name = "sound_many_pairs",
     .operands = R"(["nvfp4", "nvfp4"], ["nvfp4", "mxfp8"], ["mxfp4", "nvfp4"], ["mxfp8", "mxfp4"], ["mxfp8", "f16"], )"
                 R"(["mxfp8", "bf16"], ["nvfp4", "f32"])",
     .max_n = 4,
     .sum = sum_fp32,
     .store = store_fp32},
};

}  // namespace

std::span<const Kernel> sound_kernels() { return kKernels; }

}  // namespace fp4check::planted::family
