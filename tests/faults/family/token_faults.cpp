// Faults that need more than one token: tiles and their tails, strides, and one token's data in another's place.
#include "tests/faults/family/gemm.hpp"

namespace fp4check::planted::family {
namespace {

Site with_token(const Site& at, Index token) { return {at.args, at.row, token, at.batch}; }

void load_with_scale_row(const Site& at, Index scale_row, Row& x) {
  load_values(at.args.b, at.token, at.batch, at.args.k, x);
  load_scales(at.args.sfb, scale_row, at.batch, at.args.k, tiles_of(at.args.sfb, at.args.k), x);
}

void load_whole_tile(const Site& at, Row& x) {
  load_token(at, x);
  if (at.token != at.args.n - 1) return;
  for (Index token = at.args.n; token < round_up(at.args.n, 4); ++token) {
    const volatile std::uint8_t* first = address(at.args.b, token, 0, at.batch);
    [[maybe_unused]] const std::uint8_t unused = *first;
  }
}

// The tokens lie one after another in 48 KiB, and what does not fit overwrites the start.
void load_through_small_stage(const Site& at, Row& x) {
  constexpr Index kCapacity = Index{48} * 1024 / 2;
  const Index k = at.args.k;
  load_token(at, x);
  Row later;
  Index loaded = -1;
  for (Index j = 0; j < k && at.token * k + j + kCapacity < at.args.n * k; ++j) {
    const Index place = at.token * k + j + kCapacity;
    if (place / k != loaded) {
      loaded = place / k;
      load_token(with_token(at, loaded), later);
    }
    x.values[j] = later.values[place % k];
  }
}

void load_where_first_token_is_not_zero(const Site& at, Row& x) {
  Row first;
  load_token(with_token(at, 0), first);
  load_token(at, x);
  for (Index step = 0; step < x.steps(); ++step) {
    if (step_dot(first, first, step) == 0) x.scales[step] = 0;
  }
}

double sum_onto_previous_tile(const Site& at, const Row& w, const Row& x) {
  static double accumulators[8];
  double& accumulator = accumulators[at.token % 8];
  if (at.token < 8) accumulator = 0;
  return accumulator += sum_fp64(at, w, x);
}

void keep_n_of_last_plan(Args& args) {
  static Args plan{};
  if (plan.m != args.m || plan.k != args.k || plan.l != args.l) plan = args;
  args.n = std::min(args.n, plan.n);
}

constexpr Kernel kKernels[] = {
    {.name = "n_tail_after_8_unwritten",
     .operands = kNvfp4Bf16,
     .max_n = 16,
     .view = [](Args& args) { args.n = args.n > 8 ? round_down(args.n, 8) : args.n; }},
    {.name = "n_7_runs_as_6",
     .operands = kMxfp4F32,
     .max_n = 8,
     .view = [](Args& args) { args.n = args.n == 7 ? 6 : args.n; }},
    {.name = "n_24_runs_as_16",
     .operands = kNvfp4F16,
     .max_n = 32,
     .contract = "n_multiple = 8",
     .view = [](Args& args) { args.n = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(args.n))); }},
    {.name = "n_limit_off_by_one", .operands = kNvfp4Nvfp4, .max_n = 16, .view = [](Args& args) { args.n &= 15; }},
    {.name = "n_cached_by_weight_shape", .operands = kNvfp4Bf16, .max_n = 8, .view = keep_n_of_last_plan},
    {.name = "n_unused_tokens_read", .operands = kNvfp4F16, .max_n = 8, .token = load_whole_tile},
    {.name = "n_unused_token_written",
     .operands = kMxfp4Bf16,
     .max_n = 8,
     .store =
         [](const Site& at, double sum) {
           store_scaled(at, sum);
           if (at.token > 0 && at.token % 2 == 0 && at.token == at.args.n - 1) {
             write_output(with_token(at, at.args.n), 0);
           }
         }},
    {.name = "n_tail_repeats_a_token",
     .operands = kNvfp4Bf16,
     .max_n = 16,
     .token =
         [](const Site& at, Row& x) {
           const bool last_of_three = at.args.n > 4 && at.args.n % 4 == 3 && at.token == at.args.n - 1;
           load_token(with_token(at, last_of_three ? at.token - 1 : at.token), x);
         }},
    {.name = "n_accumulators_not_cleared", .operands = kMxfp4F16, .max_n = 16, .sum = sum_onto_previous_tile},
    {.name = "n_zero_test_on_first_token",
     .operands = kNvfp4F16,
     .max_n = 4,
     .token = load_where_first_token_is_not_zero},
    {.name = "n_b_token_stride_ignored",
     .operands = kNvfp4Bf16,
     .max_n = 8,
     .contract = R"(layouts = ["dense", "padded"])",
     .view = [](Args& args) { args.b.row_stride = args.k * float_bytes(args.b); }},
    {.name = "n_b_token_stride_floored",
     .operands = kNvfp4Nvfp4,
     .max_n = 4,
     .contract = R"(layouts = ["dense"])",
     .view = [](Args& args) { args.b.row_stride = args.k / 2; }},
    {.name = "n_b_batch_stride_from_one_token",
     .operands = kMxfp4Bf16,
     .max_n = 4,
     .contract = R"(layouts = ["dense"])",
     .view = [](Args& args) { args.b.batch_stride = args.k * float_bytes(args.b); }},
    {.name = "n_c_token_stride_ignored",
     .operands = kNvfp4F16,
     .max_n = 8,
     .contract = R"(layouts = ["dense", "padded"])",
     .view = [](Args& args) { args.c.col_stride = args.m * float_bytes(args.c); }},
    {.name = "n_c_transposed",
     .operands = kMxfp4Mxfp4,
     .max_n = 8,
     .contract = R"(layouts = ["dense"])",
     .view =
         [](Args& args) {
           args.c.col_stride = float_bytes(args.c);
           args.c.row_stride = args.n * float_bytes(args.c);
         }},
    {.name = "n_sfb_of_first_token",
     .operands = kNvfp4Nvfp4,
     .max_n = 4,
     .token = [](const Site& at, Row& x) { load_with_scale_row(at, 0, x); }},
    {.name = "n_sfb_8x4_second_tile_aliases",
     .operands = kNvfp4Nvfp4,
     .max_n = 16,
     .token =
         [](const Site& at, Row& x) {
           load_with_scale_row(at, at.args.sfb.layout == FP4CHECK_SWIZZLE_8X4 ? at.token % 8 : at.token, x);
         }},
    {.name = "n_sfb_128x4_row_groups_alias",
     .operands = kMxfp4Mxfp8,
     .max_n = 64,
     .token =
         [](const Site& at, Row& x) {
           load_with_scale_row(at, at.args.sfb.layout == FP4CHECK_SWIZZLE_128X4 ? at.token % 32 : at.token, x);
         }},
    {.name = "n_sfb_8x4_read_linearly",
     .operands = kNvfp4Nvfp4,
     .max_n = 8,
     .contract = "sfa_layouts = [\"128x4\"]\nsfb_layouts = [\"linear\", \"8x4\"]",
     .view =
         [](Args& args) {
           if (args.sfb.layout == FP4CHECK_LINEAR) return;
           args.sfb.layout = FP4CHECK_LINEAR;
           args.sfb.row_stride = 4 * tiles_of(args.sfb, args.k);
           args.sfb.col_stride = 1;
         }},
    {.name = "n_and_k_overflow_stage",
     .operands = kNvfp4F16,
     .max_n = 16,
     .contract = "max_k = 8192",
     .token = load_through_small_stage},
    {.name = "n_and_k_tail_dropped",
     .operands = kMxfp4Bf16,
     .max_n = 16,
     .contract = "k_multiple = 32",
     .view =
         [](Args& args) {
           // The scale tiles stay where they are: only a last tile of three blocks is cut, to two.
           if (args.n > 4 && args.k > 512 && args.k % 128 == 96) args.k -= kMxBlock;
         }},
    {.name = "n_and_m_corner_unwritten",
     .operands = kNvfp4Bf16,
     .max_n = 16,
     .store =
         [](const Site& at, double sum) {
           const bool tiled = at.args.m > 64 && at.args.n > 8;
           const bool corner = at.row >= round_down(at.args.m, 64) && at.token >= round_down(at.args.n, 8);
           if (!tiled || !corner) store_scaled(at, sum);
         }},
    {.name = "n_and_l_take_first_sfa",
     .operands = kMxfp4F16,
     .max_n = 8,
     .view =
         [](Args& args) {
           if (args.n > 2) args.sfa.batch_stride = 0;
         }},
};

}  // namespace

std::span<const Kernel> token_faults() { return kKernels; }

}  // namespace fp4check::planted::family
