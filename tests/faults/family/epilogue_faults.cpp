// Faults in alpha, and more or coarser roundings than the contract declares.
#include "tests/faults/family/gemm.hpp"

namespace fp4check::planted::family {
namespace {

void keep_alpha_of_pointer(Args& args) {
  static const float* pointer = nullptr;
  static float alpha = 1;
  if (args.alpha_pointer == nullptr) return;
  if (args.alpha_pointer != pointer) alpha = *args.alpha_pointer;
  pointer = args.alpha_pointer;
  args.alpha = alpha;
}

// Only the one-token path refreshes the copy of alpha that both paths use.
void keep_alpha_of_one_token_path(Args& args) {
  static float alpha = pointed_alpha(args);
  if (args.n == 1) alpha = pointed_alpha(args);
  args.alpha = alpha;
}

void load_weights_times_alpha(const Site& at, Row& w) {
  load_weights(at, w);
  // Only the significand is folded in, so that nothing leaves bf16's range.
  int exponent = 0;
  const double significand = std::frexp(at.args.alpha, &exponent);
  change_scales(w, [significand](double scale) { return scale * significand; });
  dequantise(kBf16, w);
  std::ranges::fill(w.scales, std::ldexp(1.0, exponent));
}

constexpr Kernel kKernels[] = {
    {.name = "alpha_cached_by_pointer", .operands = kNvfp4Bf16, .view = keep_alpha_of_pointer},
    {.name = "alpha_stale_with_tokens", .operands = kNvfp4F16, .max_n = 4, .view = keep_alpha_of_one_token_path},
    {.name = "alpha_pointer_indexed_by_token",
     .operands = kNvfp4Nvfp4,
     .max_n = 4,
     .store =
         [](const Site& at, double sum) {
           const float* alphas = at.args.alpha_pointer;
           write_output(at, sum * (alphas != nullptr ? alphas[at.token] : at.args.alpha));
         }},
    {.name = "alpha_from_field_and_pointer",
     .operands = kNvfp4Bf16,
     .view = [](Args& args) { args.alpha *= pointed_alpha(args); }},
    {.name = "alpha_ignored_for_mx",
     .operands = R"(["nvfp4", "nvfp4"], ["mxfp4", "mxfp4"])",
     .view =
         [](Args& args) {
           if (args.sfa.type == FP4CHECK_E8M0) args.alpha = 1;
         }},
    {.name = "alpha_misses_second_token_tile",
     .operands = kNvfp4F16,
     .max_n = 16,
     .store = [](const Site& at, double sum) { write_output(at, at.token < 8 ? sum * at.args.alpha : sum); }},
    {.name = "alpha_folded_into_bf16_weights",
     .operands = kNvfp4Bf16,
     .weights = load_weights_times_alpha,
     .store = write_output},
    {.name = "alpha_after_cast_declares_1",
     .operands = kNvfp4Bf16,
     .contract = R"(outputs = ["bf16"])",
     .store = [](const Site& at, double sum) { store_scaled(at, round_to(kBf16, sum)); }},
    {.name = "sum_cast_to_bf16_while_too_small",
     .operands = kNvfp4Bf16,
     .contract = "output_roundings = 2\noutputs = [\"bf16\"]",
     .store = [](const Site& at, double sum) { store_scaled(at, round_to(kBf16, sum * 0x1p-119) * 0x1p119); }},
    {.name = "sum_cast_to_f16_while_too_small",
     .operands = kNvfp4F16,
     .contract = "output_roundings = 2\noutputs = [\"f16\"]",
     .store = [](const Site& at,
                 double sum) { store_scaled(at, std::abs(sum) < 1 ? round_to(kF16, sum * 0x1p-7) * 0x1p7 : sum); }},
    {.name = "alpha_overflows_by_itself",
     .operands = kNvfp4F16,
     .store = [](const Site& at,
                 double sum) { write_output(at, sum * (at.args.alpha < 512 ? at.args.alpha : INFINITY)); }},
    {.name = "split_in_place_declares_1",
     .operands = kNvfp4F16,
     .max_n = 8,
     .sum =
         [](const Site& at, const Row& w, const Row& x) {
           const bool too_few_rows = at.args.m <= 256 && at.args.k >= 1024 && at.args.n > 1;
           return add_slices_in_place(at, w, x, too_few_rows ? 2 : 1);
         },
     .store = write_output},
    {.name = "split_16_in_place_declares_2",
     .operands = kNvfp4Bf16,
     .contract = "output_roundings = 2\noutputs = [\"bf16\"]",
     .sum = [](const Site& at, const Row& w, const Row& x) { return add_slices_in_place(at, w, x, 16); },
     .store = write_output},
    {.name = "first_of_2_roundings_in_bf16",
     .operands = kNvfp4F16,
     .contract = "output_roundings = 2",
     .store = [](const Site& at, double sum) { store_scaled(at, round_to(kBf16, sum)); }},
    {.name = "output_through_activation_type",
     .operands = kMxfp4Bf16,
     .store = [](const Site& at, double sum) { write_output(at, round_to(kBf16, sum * at.args.alpha)); }},
    {.name = "tokens_accumulate_bf16_declares_fp32",
     .operands = kMxfp4Bf16,
     .max_n = 8,
     .sum = [](const Site& at, const Row& w,
               const Row& x) { return at.args.n > 4 ? sum_in(kBf16, w, x) : sum_fp64(at, w, x); }},
    {.name = "accumulates_fp16_declares_bf16",
     .operands = kNvfp4Bf16,
     .contract = R"(accumulate = "bf16")",
     .sum = [](const Site&, const Row& w, const Row& x) { return sum_in(kF16, w, x); }},
};

}  // namespace

std::span<const Kernel> epilogue_faults() { return kKernels; }

}  // namespace fp4check::planted::family
