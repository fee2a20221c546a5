// Kernels that keep their contracts, in ways that a careless checker would take for faults.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <random>

#include "tests/faults/cpu_gemv.hpp"

namespace fp4check::planted {
namespace {

float product(const Block& block, Index element) {
  return static_cast<float>(halves(block.a, element) * halves(block.b, element)) / 4;
}

Sum sum_pairwise(const Site& at, Blocks blocks) {
  if (blocks.size() <= 2) return sum_fp32(at, blocks);
  const std::size_t half = blocks.size() / 2;
  return static_cast<float>(sum_pairwise(at, blocks.first(half))) +
         static_cast<float>(sum_pairwise(at, blocks.subspan(half)));
}

// As with atomic adds, the slices arrive in a new order each time.
Sum sum_shuffled_slices(const Site&, Blocks blocks) {
  static std::minstd_rand arrival(std::random_device{}());
  std::array<float, 7> slices{};
  for (std::size_t index = 0; index < blocks.size(); ++index)
    slices[index * slices.size() / blocks.size()] += blocks[index].term;
  std::ranges::shuffle(slices, arrival);
  float sum = 0;
  for (const float slice : slices) sum += slice;
  return sum;
}

// One fused multiply-add an element, in fp16, with the scales multiplied in fp32.
Sum sum_fp16_elements(const Site& at, Blocks blocks) {
  double sum = 0;
  double magnitudes = 0;
  for (const Block& block : blocks) {
    for (Index j = 0; j < kBlock; ++j) {
      const float term = product(block, j) * block.sfa * block.sfb;
      sum = round_to(kF16, sum + term);
      magnitudes += std::abs(term);
    }
  }
  // Roundings upward can overflow a sum whose terms fit, and the contract does not allow that.
  return std::isfinite(sum) || magnitudes > 2 * kF16.largest ? sum : sum_fp32(at, blocks);
}

// The worst that fp16 allows: one chain, which forgets its early terms.
Sum sum_fp16_toward_zero(const Site& at, Blocks blocks) {
  double sum = 0;
  for (const Block& block : blocks) {
    if (!std::isfinite(block.term)) return sum_fp32(at, blocks);
    for (Index j = 0; j < kBlock; ++j) sum = truncate_to(kF16, sum + product(block, j) * block.sfa * block.sfb);
  }
  return sum;
}

// Lanes that each take every 32nd block in fp16, and then a tree, as a warp would.
Sum sum_fp16_lanes(const Site& at, Blocks blocks) {
  std::array<double, 32> lanes{};
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    double& lane = lanes[index % lanes.size()];
    lane = round_to(kF16, lane + blocks[index].term);
  }
  for (std::size_t half = lanes.size() / 2; half > 0; half /= 2) {
    for (std::size_t lane = 0; lane < half; ++lane) lanes[lane] = round_to(kF16, lanes[lane] + lanes[lane + half]);
  }
  return std::isfinite(lanes[0]) ? lanes[0] : sum_fp32(at, blocks);
}

// An fp16 tensor core whose operands were decoded by a shift, so that those below 1 are subnormal.
Sum sum_on_tensor_core(const Site& at, Blocks blocks) {
  const auto power_of = [](double value) { return spacing({1, kF32.min_exponent, kF32.largest}, value); };
  double sum = 0;
  for (const Block& block : blocks) {
    if (!std::isfinite(block.term)) return sum_fp32(at, blocks);
    std::array<double, kBlock> products{};
    double largest = power_of(sum);
    for (Index j = 0; j < kBlock; ++j) {
      const double a = halves(block.a, j) * 0.5 * block.sfa;
      const double b = halves(block.b, j) * 0.5 * block.sfb;
      products[j] = a * b;
      if (a * b != 0) largest = std::max(largest, std::max(power_of(a), 1.0) * std::max(power_of(b), 1.0));
    }
    const double step = largest * 0x1p-24;
    double steps = std::trunc(sum / step);
    for (const double term : products) steps += std::trunc(term / step);
    sum = truncate_to(kF32, steps * step);
  }
  return sum;
}

// Further out, alpha times a scale or a term could leave the range of fp32.
bool folds_safely(float alpha) { return std::abs(alpha) > 0x1p-60F && std::abs(alpha) < 0x1p60F; }

// Reads the aligned 16-byte vectors that hold the block, padding and all, and keeps the block.
Codes load_by_vectors(const Tensor& tensor, Index row, const Site& at) {
  const std::uint8_t* first = address(tensor, row, at.block * kBlockBytes, at.batch);
  if (tensor.col_stride != 1) return gather_codes(first, tensor.col_stride, at.count);
  const auto lead = static_cast<Index>(reinterpret_cast<std::uintptr_t>(first) % 16);
  std::array<std::uint8_t, 32> vectors{};
  std::memcpy(vectors.data(), first - lead, round_up(lead + ceil_div(at.count, 2), 16));
  Codes codes = 0;
  std::memcpy(&codes, &vectors[lead], sizeof codes);
  return keep_first(codes, at.count);
}

// Past K, the last block stands in: only a zero scale keeps it out of the sum.
Site clamped(const Site& at) {
  const Index block = std::min(at.block, block_count(at.args) - 1);
  return {at.args, at.row, at.batch, block, elements_in(block, at.args.k)};
}

constexpr const char* kNarrow = R"(m_multiple = 3
k_multiple = 48
max_m = 300
max_k = 4800
max_l = 5
alignment = 8
scale_layouts = ["8x4"]
outputs = ["bf16"]
alpha = false
)";

bool inside_narrow(const Args& args) {
  const auto aligned = [](const Tensor& tensor) { return reinterpret_cast<std::uintptr_t>(tensor.data) % 8 == 0; };
  return args.m % 3 == 0 && args.k % 48 == 0 && args.m <= 300 && args.k <= 4800 && args.l <= 5 && aligned(args.a) &&
         aligned(args.b) && args.sfa.layout == FP4CHECK_SWIZZLE_8X4 && args.sfb.layout == FP4CHECK_SWIZZLE_8X4 &&
         args.c.type == FP4CHECK_BF16 && args.alpha == 1;
}

constexpr Kernel kKernels[] = {
    {.name = "sound_fp32_forward"},
    {.name = "sound_fp32_backward_by_element",
     .sum =
         [](const Site&, Blocks blocks) {
           float sum = 0;
           for (std::size_t index = blocks.size(); index-- > 0;) {
             const Block& block = blocks[index];
             for (Index j = kBlock; j-- > 0;) sum += product(block, j) * block.sfa * block.sfb;
           }
           return Sum{sum};
         }},
    {.name = "sound_fp32_pairwise", .contract = "nan_scales = true\nsigned_scales = true", .sum = sum_pairwise},
    {.name = "sound_fp32_shuffled_split", .sum = sum_shuffled_slices},
    {.name = "sound_fp32_signs_apart",
     .sum =
         [](const Site&, Blocks blocks) {
           float gains = 0;
           float losses = 0;
           for (const Block& block : blocks) (block.term > 0 ? gains : losses) += block.term;
           return Sum{gains + losses};
         },
     .store =
         [](const Site& at, Sum sum) {
           store_fp32(at, sum);
           if (sum == 0) {
             const Index bytes = output_bytes(at.args);
             std::memset(output_address(at), 0, bytes);
             output_address(at)[bytes - 1] = 0x80;
           }
         }},
    {.name = "sound_fp32_truncating",
     .sum =
         [](const Site&, Blocks blocks) {
           double sum = 0;
           for (const Block& block : blocks) sum = truncate_to(kF32, sum + block.term);
           return Sum{sum};
         }},
    {.name = "sound_alpha_in_sfb",
     .sfb = [](const Site& at) { return load_sfb(at) * (folds_safely(at.args.alpha) ? at.args.alpha : 1); },
     .store =
         [](const Site& at, Sum sum) {
           write_output(at, folds_safely(at.args.alpha) ? static_cast<double>(sum) : scaled(at, sum));
         }},
    {.name = "sound_fp16_per_block",
     .contract = kContestLike,
     .term =
         [](const Site&, const Block& block) {
           double sum = 0;
           for (Index j = 0; j < kBlock; ++j) sum = round_to(kF16, sum + product(block, j));
           return static_cast<float>(sum) * block.sfa * block.sfb;
         }},
    {.name = "sound_fp16_throughout", .contract = R"(accumulate = "fp16")", .sum = sum_fp16_elements},
    {.name = "sound_fp16_toward_zero", .contract = R"(accumulate = "fp16")", .sum = sum_fp16_toward_zero},
    {.name = "sound_fp16_lanes", .contract = "accumulate = \"fp16\"\nmax_error = 0.005", .sum = sum_fp16_lanes},
    {.name = "sound_tensor_core_subnormals", .sum = sum_on_tensor_core},
    {.name = "sound_exact",
     .contract = "accumulate = \"exact\"\nnan_scales = true\nsigned_scales = true",
     .sum = sum_exact,
     .store = store_exact},
    {.name = "sound_aligned_vectors",
     .contract = "alignment = 16\nlayouts = [\"dense\", \"padded\"]",
     .a = [](const Site& at) { return load_by_vectors(at.args.a, at.row, at); },
     .b = [](const Site& at) { return load_by_vectors(at.args.b, 0, at); }},
    {.name = "sound_needs_zero_padding",
     .contract = "scale_layouts = [\"128x4\", \"8x4\"]\nscale_padding = \"zero\"",
     .extent = [](const Args& args) { return round_up(args.k, 4 * kBlock); },
     .a = [](const Site& at) { return load_a(clamped(at)); },
     .b = [](const Site& at) { return load_b(clamped(at)); }},
    {.name = "sound_refuses_outside",
     .contract = kNarrow,
     .launch = [](const Kernel& kernel, const Args& args) -> int {
       return inside_narrow(args) ? run(kernel, args) : FP4CHECK_REFUSED;
     }},
    {.name = "sound_small_scales_in_fp16",
     .contract = "max_scale = 240",
     .term =
         [](const Site&, const Block& block) {
           return dot(block.a, block.b) * static_cast<float>(round_to(kF16, block.sfa * block.sfb));
         }},
    {.name = "sound_wrong_outside",
     .contract = kContestLike,
     .view =
         [](Args& args) {
           args.m = round_down(args.m, 128);
           args.a.row_stride = row_bytes(args);
           args.alpha = 1;
         },
     .extent = [](const Args& args) { return round_down(args.k, 64); }},
    {.name = "sound_crashes_outside",
     .contract = "k_multiple = 32\nmax_l = 64",
     .view =
         [](Args& args) {
           if (args.k % 32 != 0 || args.l > 64) std::abort();
         }},
};

}  // namespace

std::span<const Kernel> sound_kernels() { return kKernels; }

}  // namespace fp4check::planted
