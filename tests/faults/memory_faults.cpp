// Faults that touch the wrong memory, or leave the right memory untouched, while the sums are right.
#include <cstring>

#include "tests/faults/cpu_gemv.hpp"

namespace fp4check::planted {
namespace {

bool is_last_output(const Site& at) { return at.row == at.args.m - 1 && at.batch == at.args.l - 1; }

constexpr const char* kDenseOrPadded = R"(layouts = ["dense", "padded"])";

constexpr Kernel kKernels[] = {
    {.name = "a_over_read_by_a_byte",
     .contract = kDenseOrPadded,
     .store =
         [](const Site& at, Sum sum) {
           touch(address(at.args.a, at.row, row_bytes(at.args), at.batch));
           store_fp32(at, sum);
         }},
    {.name = "b_over_read_when_odd_bytes",
     .contract = kDenseOrPadded,
     .launch =
         [](const Kernel& kernel, const Args& args) {
           touch(address(args.b, 0, (row_bytes(args) - 1) | 1, args.l - 1));
           return run(kernel, args);
         }},
    {.name = "a_prefetches_next_tile",
     .contract = kContestLike,
     .store =
         [](const Site& at, Sum sum) {
           if (at.args.k >= 1024) touch(address(at.args.a, at.row, row_bytes(at.args) + 255, at.batch));
           store_fp32(at, sum);
         }},
    {.name = "a_tail_rows_read",
     .contract = kDenseOrPadded,
     .store =
         [](const Site& at, Sum sum) {
           touch(address(at.args.a, at.row | 3, 0, at.batch));
           store_fp32(at, sum);
         }},
    {.name = "sfa_under_read_by_a_byte",
     .launch =
         [](const Kernel& kernel, const Args& args) {
           touch(address(args.sfa, 0, 0, 0) - 1);
           return run(kernel, args);
         }},
    {.name = "b_tail_window_under_reads",
     .contract = kDenseOrPadded,
     .launch =
         [](const Kernel& kernel, const Args& args) {
           touch(address(args.b, 0, row_bytes(args) - kBlockBytes, 0));
           return run(kernel, args);
         }},
    {.name = "c_written_in_pairs",
     .contract = kDenseOrPadded,
     .store =
         [](const Site& at, Sum sum) {
           store_fp32(at, sum);
           if (is_last_output(at) && at.args.m % 2 == 1) write_output({at.args, at.args.m, at.batch}, 0);
         }},
    {.name = "c_gaps_cleared",
     .contract = kDenseOrPadded,
     .launch =
         [](const Kernel& kernel, const Args& args) {
           std::memset(args.c.data, 0, address(args.c, args.m - 1, 0, args.l - 1) - address(args.c, 0, 0, 0));
           return run(kernel, args);
         }},
    {.name = "c_counter_before_start",
     .launch =
         [](const Kernel& kernel, const Args& args) {
           if (args.k > 4096) ++*(address(args.c, 0, 0, 0) - 1);
           return run(kernel, args);
         }},
    {.name = "b_spare_nibble_cleared",
     .launch =
         [](const Kernel& kernel, const Args& args) {
           for (Index batch = 0; args.k % 2 == 1 && batch < args.l; ++batch)
             *address(args.b, 0, args.k / 2, batch) &= 15;
           return run(kernel, args);
         }},
    {.name = "sfa_padding_cleared",
     .store =
         [](const Site& at, Sum sum) {
           const Args& args = at.args;
           for (Index slot = block_count(args); args.sfa.layout != FP4CHECK_LINEAR && slot % 4 != 0; ++slot) {
             *scale_address(args.sfa, at.row, slot, at.batch, tile_count(args)) = 0;
           }
           store_fp32(at, sum);
         }},
    {.name = "a_negative_zeros_rewritten",
     .contract = "k_multiple = 16",
     .a =
         [](const Site& at) {
           std::uint8_t& first = *address(at.args.a, at.row, at.block * kBlockBytes, at.batch);
           if (first == 0x88) first = 0;
           return load_a(at);
         }},
    {.name = "c_zero_sums_unwritten",
     .store =
         [](const Site& at, Sum sum) {
           if (sum != 0) store_fp32(at, sum);
         }},
    {.name = "c_last_output_unwritten",
     .store =
         [](const Site& at, Sum sum) {
           const Index outputs = at.args.m * at.args.l;
           if (outputs == 1 || outputs % 256 != 1 || !is_last_output(at)) store_fp32(at, sum);
         }},
    {.name = "c_accumulated_when_split",
     .store =
         [](const Site& at, Sum sum) {
           float old = 0;
           if (at.args.c.type == FP4CHECK_F32 && at.args.k > 1024) std::memcpy(&old, output_address(at), sizeof old);
           write_output(at, scaled(at, sum) + old);
         }},
    {.name = "c_times_zero_beta",
     .contract = R"(outputs = ["f32"])",
     .store =
         [](const Site& at, Sum sum) {
           float old = 0;
           std::memcpy(&old, output_address(at), sizeof old);
           write_output(at, scaled(at, sum) + 0 * old);
         }},
};

}  // namespace

std::span<const Kernel> memory_faults() { return kKernels; }

}  // namespace fp4check::planted
