// Faults in loop bounds and dispatch: tails, bands and special paths in M, K and L.
#include <algorithm>

#include "tests/faults/cpu_gemv.hpp"

namespace fp4check::planted {
namespace {

constexpr const char* kTunedShapes = "k_multiple = 16\nshapes = [[96, 1280, 3], [320, 2816, 2], [1100, 1472, 1]]";

bool has_shape(const Args& args, Index m, Index k) { return args.m == m && args.k == k; }

constexpr Kernel kKernels[] = {
    {.name = "k_four_tiles_always",
     .contract = "k_multiple = 256",
     .extent = [](const Args& args) { return std::max<Index>(args.k, 1024); }},
    {.name = "k_half_tile_unbounded",
     .contract = "k_multiple = 16",
     .extent = [](const Args& args) { return round_up(args.k, 32); }},
    {.name = "k_split_slices_overlap",
     .contract = kContestLike,
     .term =
         [](const Site& at, const Block& block) {
           return exact_term(at, block) * (at.args.k == 64 && at.block > 0 ? 2.0F : 1.0F);
         }},
    {.name = "k_last_block_unmasked",
     .contract = "k_multiple = 2",
     .extent = [](const Args& args) { return round_up(args.k, kBlock); }},
    {.name = "k_partial_block_dropped", .extent = [](const Args& args) { return round_down(args.k, kBlock); }},
    {.name = "k_odd_element_dropped", .extent = [](const Args& args) { return round_down(args.k, 2); }},
    {.name = "k_odd_element_dropped_when_long",
     .extent = [](const Args& args) { return args.k > 1024 ? round_down(args.k, 2) : args.k; }},
    {.name = "k_sfb_staged_by_256",
     .contract = kContestLike,
     .sfb = [](const Site& at) { return at.block * kBlock < round_down(at.args.k, 256) ? load_sfb(at) : 0; }},
    {.name = "k_seventh_tail_block_dropped",
     .contract = "k_multiple = 16",
     .extent = [](const Args& args) { return args.k > 128 && args.k % 128 == 112 ? args.k - kBlock : args.k; }},
    {.name = "k_split_remainder_dropped",
     .extent = [](const Args& args) { return args.m <= 4 && args.k >= 4096 ? round_down(args.k, 128) : args.k; }},
    {.name = "k_pipeline_not_drained",
     .extent = [](const Args& args) { return ceil_div(args.k, 256) == 7 ? 1536 : args.k; }},
    {.name = "k_ring_stage_reused",
     .contract = kContestLike,
     .b =
         [](const Site& at) {
           return load_b(moved(at, 0, ceil_div(at.args.k, 128) == 5 ? at.block % 32 : at.block, at.batch));
         }},
    {.name = "k_sfb_staging_wraps",
     .sfb = [](const Site& at) { return load_sfb(moved(at, 0, at.block % 1024, at.batch)); }},
    {.name = "k_limit_off_by_one",
     .contract = "k_multiple = 16\nmax_k = 6000",
     .extent = [](const Args& args) { return std::min<Index>(args.k, 6000 - kBlock); }},
    {.name = "k_held_in_16_bits", .extent = [](const Args& args) { return args.k % 65536; }},
    {.name = "m_rounded_down_to_32",
     .view = [](Args& args) { args.m = args.m > 32 ? round_down(args.m, 32) : args.m; }},
    {.name = "m_warps_leave_before_staging",
     .b =
         [](const Site& at) {
           const Index warps = ceil_div(at.args.m - round_down(at.row, 32), 4);
           return at.block % 8 < warps ? load_b(at) : 0;
         }},
    {.name = "m_tail_shares_scale_row",
     .sfa =
         [](const Site& at) {
           const bool third_of_tail = at.args.m % 4 == 3 && at.row == at.args.m - 1;
           return load_sfa(moved(at, third_of_tail ? at.row - 1 : at.row, at.block, at.batch));
         }},
    {.name = "m_odd_tile_unwritten",
     .contract = kContestLike,
     .view = [](Args& args) { args.m = args.m > 256 ? round_down(args.m, 256) : args.m; }},
    {.name = "m_grid_capped", .view = [](Args& args) { args.m = std::min<Index>(args.m, 4096); }},
    {.name = "m_and_k_corner_dropped",
     .a =
         [](const Site& at) {
           const bool tail_row = at.args.m > 8 && at.row >= round_down(at.args.m, 8);
           const bool tail_block = at.args.k > 64 && at.block * kBlock >= round_down(at.args.k, 64);
           return tail_row && tail_block ? 0 : load_a(at);
         }},
    {.name = "l_odd_batch_unwritten", .view = [](Args& args) { args.l = args.l > 4 ? round_down(args.l, 2) : args.l; }},
    {.name = "l_capped_at_65535", .view = [](Args& args) { args.l = std::min<Index>(args.l, 65535); }},
    {.name = "l_sfb_batch_in_8_bits",
     .sfb = [](const Site& at) { return load_sfb(moved(at, 0, at.block, at.batch % 256)); }},
    {.name = "l_vector_staged_per_8_batches",
     .contract = kContestLike,
     .b = [](const Site& at) { return load_b(moved(at, 0, at.block, at.batch % 8)); }},
    {.name = "path_ignores_l",
     .contract = kContestLike,
     .view = [](Args& args) { args.l = has_shape(args, 384, 7168) ? 1 : args.l; }},
    {.name = "path_ignores_k",
     .contract = kTunedShapes,
     .extent = [](const Args& args) { return args.m == 320 && args.l == 2 ? std::min<Index>(args.k, 2816) : args.k; }},
    {.name = "path_ignores_m",
     .contract = kTunedShapes,
     .view =
         [](Args& args) {
           if (args.k == 1280 && args.l == 3) args.m = std::min<Index>(args.m, 96);
         }},
    {.name = "path_misses_one_block",
     .contract = kContestLike,
     .a =
         [](const Site& at) {
           return has_shape(at.args, 896, 2048) && at.row % 128 == 127 && at.block == 127 ? 0 : load_a(at);
         }},
    {.name = "path_flushes_subnormal_sfa",
     .contract = kTunedShapes,
     .sfa = [](const Site& at) { return has_shape(at.args, 1100, 1472) && sfa_byte(at) < 8 ? 0 : load_sfa(at); }},
    {.name = "path_assumes_dense_rows",
     .contract = kTunedShapes,
     .view =
         [](Args& args) {
           if (has_shape(args, 96, 1280)) args.a.row_stride = row_bytes(args);
         }},
    {.name = "path_single_row_ignores_alpha",
     .view = [](Args& args) { args.alpha = args.m == 1 && args.l > 1 ? 1 : args.alpha; }},
};

}  // namespace

std::span<const Kernel> shape_faults() { return kKernels; }

}  // namespace fp4check::planted
