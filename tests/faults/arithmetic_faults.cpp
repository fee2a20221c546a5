// Faults in accumulating, applying alpha and rounding to the output.
#include <algorithm>
#include <cmath>

#include "tests/faults/cpu_gemv.hpp"

namespace fp4check::planted {
namespace {

float through_f16(double value) { return static_cast<float>(round_to(kF16, value)); }

// Stores soundly, but lets `Spoil` change the value first when the output has the given type.
template <fp4check_type Type, double (*Spoil)(double)>
void store_spoiled(const Site& at, Sum sum) {
  const double value = scaled(at, sum);
  write_output(at, at.args.c.type == Type ? Spoil(value) : value);
}

double truncate_bf16(double value) { return truncate_to(kBf16, value); }
double round_f16(double value) { return round_to(kF16, value); }
double ties_away_f16(double value) { return truncate_to(kF16, value + std::copysign(spacing(kF16, value) / 2, value)); }
double flush_f16(double value) { return std::abs(value) < 0x1p-14 ? 0 : value; }
double cut_below_f16(double value) { return std::abs(value) < 0x1p-24 ? 0 : value; }
double flush_lower_f16(double value) { return std::abs(value) < 0x1p-20 ? 0 : value; }
double saturate_f16(double value) { return std::clamp(value, -kF16.largest, kF16.largest); }

Sum sum_in_one_fp16_chain(const Site& at, Blocks blocks) {
  const Sum sum = sum_in(kF16, blocks);
  return std::isfinite(sum) ? sum : sum_fp32(at, blocks);
}

Sum sum_unless_dense(const Site& at, Blocks blocks) {
  Index terms = 0;
  for (const Block& block : blocks) {
    for (Index j = 0; j < kBlock && block.sfa * block.sfb != 0; ++j)
      terms += halves(block.a, j) * halves(block.b, j) != 0 ? 1 : 0;
  }
  return terms > 2048 ? 0 : sum_fp32(at, blocks);
}

constexpr const char* kListsALargeShape = "layouts = [\"dense\", \"padded\"]\nshapes = [[1056, 4352, 1]]";
bool is_the_listed_shape(const Args& args) { return args.m == 1056 && args.k == 4352; }

constexpr Kernel kKernels[] = {
    {.name = "dense_fp16_rows_give_zero", .contract = R"(accumulate = "fp16")", .sum = sum_unless_dense},
    {.name = "fp16_chain_fails_the_contest", .contract = kContestLike, .sum = sum_in_one_fp16_chain},
    {.name = "fp16_chain_exceeds_max_error",
     .contract = "accumulate = \"fp16\"\nmax_error = 0.001\noutputs = [\"f32\"]",
     .sum = sum_in_one_fp16_chain},
    {.name = "listed_shape_loses_alpha_sign",
     .contract = kListsALargeShape,
     .view =
         [](Args& args) {
           if (is_the_listed_shape(args) && args.a.row_stride != row_bytes(args)) args.alpha = std::abs(args.alpha);
         }},
    {.name = "scale_product_in_fp16",
     .contract = kContestLike,
     .term = [](const Site&,
                const Block& block) { return dot(block.a, block.b) * through_f16(block.sfa * block.sfb); }},
    {.name = "block_times_sfa_in_fp16",
     .contract = kContestLike,
     .term = [](const Site&,
                const Block& block) { return through_f16(dot(block.a, block.b) * block.sfa) * block.sfb; }},
    {.name = "sum_in_fp16_before_alpha",
     .store =
         [](const Site& at, Sum sum) {
           store_fp32(at, at.args.c.type == FP4CHECK_F16 ? through_f16(static_cast<double>(sum)) : sum);
         }},
    {.name = "block_times_significand_in_int16",
     .term =
         [](const Site& at, const Block& block) {
           const int byte = sfa_byte(at);
           const int significand = byte < 8 ? byte : 8 + byte % 8;
           const auto product = static_cast<std::int16_t>(static_cast<int>(4 * dot(block.a, block.b)) * significand);
           return std::ldexp(static_cast<float>(product), std::max(byte / 8, 1) - 12) * block.sfb;
         }},
    {.name = "sum_wraps_in_fixed_point",
     .contract = "max_k = 2048",
     .sum =
         [](const Site&, Blocks blocks) {
           std::uint64_t units = 0;
           for (const Block& block : blocks) units += static_cast<std::int64_t>(std::ldexp(block.term, 30));
           return std::ldexp(static_cast<Sum>(static_cast<std::int64_t>(units)), -30);
         }},
    {.name = "two_negative_scales_stay_negative",
     .contract = "signed_scales = true",
     .term =
         [](const Site& at, const Block& block) {
           return exact_term(at, block) * (block.sfa < 0 && block.sfb < 0 ? -1.0F : 1.0F);
         }},
    {.name = "unrolled_tail_repeats_a_block",
     .contract = "k_multiple = 16",
     .sum =
         [](const Site& at, Blocks blocks) {
           if (blocks.size() % 8 != 7) return sum_fp32(at, blocks);
           return sum_fp32(at, blocks.first(blocks.size() - 1)) + blocks[blocks.size() - 2].term;
         }},
    {.name = "alpha_misses_second_half",
     .sum =
         [](const Site& at, Blocks blocks) {
           const std::size_t half = blocks.size() < 32 ? blocks.size() : blocks.size() / 2;
           return sum_fp32(at, blocks.first(half)) * at.args.alpha + sum_fp32(at, blocks.subspan(half));
         },
     .store = [](const Site& at, Sum sum) { write_output(at, static_cast<double>(sum)); }},
    {.name = "alpha_zero_returns_early",
     .launch = [](const Kernel& kernel,
                  const Args& args) { return args.alpha == 0 ? int{FP4CHECK_OK} : run(kernel, args); }},
    {.name = "accumulates_fp16_declares_fp32", .sum = [](const Site&, Blocks blocks) { return sum_in(kF16, blocks); }},
    {.name = "accumulates_bf16_declares_fp16",
     .contract = kContestLike,
     .sum = [](const Site&, Blocks blocks) { return sum_in(kBf16, blocks); }},
    {.name = "block_dot_in_fp16_declares_fp32",
     .term = [](const Site&,
                const Block& block) { return through_f16(dot(block.a, block.b)) * block.sfa * block.sfb; }},
    {.name = "pair_sums_in_fp16_declares_fp32",
     .contract = "k_multiple = 32\nmax_scale = 4",
     .sum =
         [](const Site& at, Blocks blocks) {
           float sum = 0;
           for (std::size_t first = 0; first + 2 <= blocks.size(); first += 2) {
             sum += through_f16(static_cast<double>(sum_fp32(at, blocks.subspan(first, 2))));
           }
           return Sum{sum};
         }},
    {.name = "split_partials_in_bf16",
     .sum = [](const Site& at, Blocks blocks) -> Sum {
       if (blocks.size() <= 128) return sum_fp32(at, blocks);
       const double head = round_to(kBf16, static_cast<double>(sum_fp32(at, blocks.first(128))));
       return head + sum_fp32(at, blocks.subspan(128));
     }},
    {.name = "accumulates_22_bits_declares_fp32",
     .sum = [](const Site&, Blocks blocks) { return sum_in({22, kF32.min_exponent, kF32.largest}, blocks); }},
    {.name = "accumulates_fp32_declares_exact", .contract = kExact, .store = store_exact},
    {.name = "accumulates_fp64_declares_exact",
     .contract = kExact,
     .sum =
         [](const Site&, Blocks blocks) {
           double sum = 0;
           for (const Block& block : blocks) sum += block.term;
           return Sum{sum};
         },
     .store = store_exact},
    {.name = "exact_rounds_through_fp32",
     .contract = kExact,
     .sum = sum_exact,
     .store = [](const Site& at, Sum sum) { write_output(at, round_to(kF32, product_to_odd(sum, at.args.alpha))); }},
    {.name = "exact_rounds_through_fp64",
     .contract = kExact,
     .sum = sum_exact,
     .store = [](const Site& at, Sum sum) { write_output(at, static_cast<double>(sum) * at.args.alpha); }},
    {.name = "exact_rounds_before_alpha",
     .contract = kExact,
     .sum = sum_exact,
     .store = [](const Site& at, Sum sum) { store_exact(at, static_cast<float>(sum)); }},
    {.name = "bf16_output_truncated", .store = store_spoiled<FP4CHECK_BF16, truncate_bf16>},
    {.name = "f16_output_ties_away", .store = store_spoiled<FP4CHECK_F16, ties_away_f16>},
    {.name = "f16_output_subnormals_flushed", .store = store_spoiled<FP4CHECK_F16, flush_f16>},
    {.name = "f16_output_underflows_early", .store = store_spoiled<FP4CHECK_F16, cut_below_f16>},
    {.name = "f16_output_loses_low_subnormals", .store = store_spoiled<FP4CHECK_F16, flush_lower_f16>},
    {.name = "f16_output_saturates", .store = store_spoiled<FP4CHECK_F16, saturate_f16>},
    {.name = "f32_output_through_f16", .store = store_spoiled<FP4CHECK_F32, round_f16>},
    {.name = "bf16_output_written_as_f16",
     .view =
         [](Args& args) {
           if (args.c.type == FP4CHECK_BF16) args.c.type = FP4CHECK_F16;
         }},
    {.name = "alpha_inverted", .view = [](Args& args) { args.alpha = 1 / args.alpha; }},
    {.name = "alpha_ignored_for_f32",
     .view = [](Args& args) { args.alpha = args.c.type == FP4CHECK_F32 ? 1 : args.alpha; }},
    {.name = "alpha_twice_when_split", .view = [](Args& args) { args.alpha *= args.k > 8192 ? args.alpha : 1; }},
    {.name = "alpha_rounded_to_fp16", .view = [](Args& args) { args.alpha = through_f16(args.alpha); }},
    {.name = "alpha_sign_lost", .view = [](Args& args) { args.alpha = std::abs(args.alpha); }},
    {.name = "alpha_zero_taken_as_unset", .view = [](Args& args) { args.alpha = args.alpha == 0 ? 1 : args.alpha; }},
    {.name = "alpha_again_after_first_panel",
     .term =
         [](const Site& at, const Block& block) {
           return exact_term(at, block) * (at.args.k > 16384 && at.block < 1024 ? at.args.alpha : 1);
         }},
    {.name = "alpha_near_one_skipped",
     .view = [](Args& args) { args.alpha = std::abs(args.alpha - 1) < 1e-3F ? 1 : args.alpha; }},
};

}  // namespace

std::span<const Kernel> arithmetic_faults() { return kKernels; }

}  // namespace fp4check::planted
