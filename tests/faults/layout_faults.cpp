// Faults in finding the operands: scale tiles, strides, alignment, wide offsets and padding.
#include <cstdint>

#include "tests/faults/cpu_gemv.hpp"

namespace fp4check::planted {
namespace {

bool is_128x4(const Tensor& scales) { return scales.layout == FP4CHECK_SWIZZLE_128X4; }
bool is_8x4(const Tensor& scales) { return scales.layout == FP4CHECK_SWIZZLE_8X4; }

float sfa_with_tiles(const Site& at, Index tiles) {
  return decode_scale(*scale_address(at.args.sfa, at.row, at.block, at.batch, tiles));
}

void* align_down(void* pointer, std::uintptr_t alignment) {
  return static_cast<std::uint8_t*>(pointer) - reinterpret_cast<std::uintptr_t>(pointer) % alignment;
}

// The sum of what `read` finds in the unused slots of the row's last scale tile. It is zero before the last block.
float unused_slots(const Site& at, const Tensor& scales, float (*read)(const Site&)) {
  if (scales.layout == FP4CHECK_LINEAR || at.block != block_count(at.args) - 1) return 0;
  float sum = 0;
  for (Index slot = at.block + 1; slot % 4 != 0; ++slot) sum += read(moved(at, at.row, slot, at.batch));
  return sum;
}

constexpr Kernel kKernels[] = {
    {.name = "sfa_128x4_read_linearly",
     .contract = kContestLike,
     .view =
         [](Args& args) {
           if (is_128x4(args.sfa))
             args.sfa = {args.sfa.data, FP4CHECK_E4M3, FP4CHECK_LINEAR, block_count(args), 1, args.sfa.batch_stride};
         }},
    {.name = "sfb_takes_layout_of_sfa",
     .view =
         [](Args& args) {
           if (args.sfa.layout != FP4CHECK_LINEAR && args.sfb.layout != FP4CHECK_LINEAR)
             args.sfb.layout = args.sfa.layout;
         }},
    {.name = "sfa_middle_slots_swapped",
     .sfa =
         [](const Site& at) {
           const bool swapped = (at.block % 4 == 1 || at.block % 4 == 2) && (at.block | 3) < block_count(at.args);
           return load_sfa(moved(at, at.row, swapped ? at.block ^ 3 : at.block, at.batch));
         }},
    {.name = "sfb_partial_block_takes_previous",
     .sfb =
         [](const Site& at) {
           return load_sfb(moved(at, 0, at.count < kBlock && at.block > 0 ? at.block - 1 : at.block, at.batch));
         }},
    {.name = "sfa_128x4_row_groups_alias",
     .sfa =
         [](const Site& at) {
           const bool aliased = is_128x4(at.args.sfa) && at.row % 128 >= 96;
           return load_sfa(moved(at, aliased ? at.row - 64 : at.row, at.block, at.batch));
         }},
    {.name = "sfa_128x4_tile_order_transposed",
     .sfa =
         [](const Site& at) {
           if (!is_128x4(at.args.sfa)) return load_sfa(at);
           const Index tile = at.block / 4 * ceil_div(at.args.m, 128) + at.row / 128;
           return load_sfa(moved(at, at.row % 128, 4 * tile + at.block % 4, at.batch));
         }},
    {.name = "sfa_8x4_tile_count_floored",
     .sfa =
         [](const Site& at) {
           return is_8x4(at.args.sfa) ? sfa_with_tiles(at, block_count(at.args) / 4) : load_sfa(at);
         }},
    {.name = "sfa_128x4_tiles_from_whole_blocks",
     .sfa =
         [](const Site& at) {
           return is_128x4(at.args.sfa) ? sfa_with_tiles(at, ceil_div(at.args.k / kBlock, 4)) : load_sfa(at);
         }},
    {.name = "sfa_batch_stride_from_unpadded_m",
     .contract = "k_multiple = 64\nlayouts = [\"dense\"]",
     .view =
         [](Args& args) {
           if (is_128x4(args.sfa)) args.sfa.batch_stride = args.m * block_count(args);
         }},
    {.name = "sfb_batch_stride_from_one_row",
     .contract = kContestLike,
     .view =
         [](Args& args) {
           if (args.sfb.layout == FP4CHECK_LINEAR) args.sfb.batch_stride = block_count(args);
         }},
    {.name = "sfa_row_stride_from_k",
     .contract = R"(layouts = ["dense", "padded"])",
     .view = [](Args& args) { args.sfa.row_stride = block_count(args); }},
    {.name = "sfb_linear_read_by_tile",
     .contract = "k_multiple = 16\nlayouts = [\"dense\"]",
     .sfb =
         [](const Site& at) {
           touch(scale_address(at.args.sfb, 0, at.block | 3, at.batch, tile_count(at.args)));
           return load_sfb(at);
         }},
    {.name = "sfa_padding_times_zero",
     .term = [](const Site& at,
                const Block& block) { return exact_term(at, block) + 0 * unused_slots(at, at.args.sfa, load_sfa); }},
    {.name = "sfb_padding_added",
     .sfb = [](const Site& at) { return load_sfb(at) + unused_slots(at, at.args.sfb, load_sfb); }},
    {.name = "sfa_padding_rows_times_zero",
     .sfa =
         [](const Site& at) {
           if (at.args.sfa.layout == FP4CHECK_LINEAR) return load_sfa(at);
           return load_sfa(at) + 0 * load_sfa(moved(at, at.row | 1, at.block, at.batch));
         }},
    {.name = "spare_nibble_summed", .extent = [](const Args& args) { return round_up(args.k, 2); }},
    {.name = "b_spare_row_read",
     .contract = kContestLike,
     .b =
         [](const Site& at) {
           return gather_codes(address(at.args.b, at.row / 128 % 128, at.block * kBlockBytes, at.batch),
                               at.args.b.col_stride, at.count);
         }},
    {.name = "a_row_stride_ignored",
     .contract = "k_multiple = 64\nalignment = 64\nlayouts = [\"dense\", \"padded\"]",
     .view = [](Args& args) { args.a.row_stride = row_bytes(args); }},
    {.name = "a_batch_stride_from_rows",
     .contract = R"(layouts = ["dense", "padded"])",
     .view = [](Args& args) { args.a.batch_stride = args.m * args.a.row_stride; }},
    {.name = "b_column_stride_ignored", .view = [](Args& args) { args.b.col_stride = 1; }},
    {.name = "sfb_column_stride_ignored",
     .contract = R"(layouts = ["dense", "permuted"])",
     .view = [](Args& args) { args.sfb.col_stride = 1; }},
    {.name = "a_tail_ignores_column_stride",
     .a =
         [](const Site& at) {
           if (at.count == kBlock) return load_a(at);
           return gather_codes(address(at.args.a, at.row, at.block * kBlockBytes, at.batch), 1, at.count);
         }},
    {.name = "c_row_stride_ignored", .view = [](Args& args) { args.c.row_stride = output_bytes(args); }},
    {.name = "b_broadcast_taken_as_dense",
     .view =
         [](Args& args) {
           if (args.b.batch_stride == 0) args.b.batch_stride = row_bytes(args) * args.b.col_stride;
         }},
    {.name = "a_broadcast_implies_sfa",
     .view =
         [](Args& args) {
           if (args.a.batch_stride == 0) args.sfa.batch_stride = 0;
         }},
    {.name = "a_base_aligned_down", .view = [](Args& args) { args.a.data = align_down(args.a.data, 4); }},
    {.name = "b_needs_32_bytes_declares_16",
     .contract = "alignment = 16\nk_multiple = 32",
     .view = [](Args& args) { args.b.data = align_down(args.b.data, 32); }},
    {.name = "a_row_stride_in_words",
     .contract = R"(layouts = ["dense", "padded"])",
     .view =
         [](Args& args) {
           if (args.k % 8 == 0) args.a.row_stride = round_down(args.a.row_stride, 4);
         }},
    {.name = "a_row_offset_in_int32",
     .a =
         [](const Site& at) {
           const auto offset = static_cast<std::int32_t>(at.row * at.args.a.row_stride);
           return gather_codes(address(at.args.a, 0, at.block * kBlockBytes, at.batch) + offset, at.args.a.col_stride,
                               at.count);
         }},
    {.name = "sfa_batch_stride_in_uint32",
     .view = [](Args& args) { args.sfa.batch_stride = static_cast<std::uint32_t>(args.sfa.batch_stride); }},
    {.name = "c_batch_offset_in_int32",
     .store =
         [](const Site& at, Sum sum) {
           Args args = at.args;
           args.c.data = address(args.c, 0, 0, 0) + static_cast<std::int32_t>(at.batch * args.c.batch_stride);
           store_fp32({args, at.row, 0}, sum);
         }},
};

}  // namespace

std::span<const Kernel> layout_faults() { return kKernels; }

}  // namespace fp4check::planted
