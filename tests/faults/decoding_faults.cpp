// Faults in turning codes and scale bytes into numbers.
#include <algorithm>
#include <cmath>

#include "tests/faults/cpu_gemv.hpp"

namespace fp4check::planted {
namespace {

constexpr Codes kAll = ~Codes{0};
constexpr Codes kLowNibbles = 0x0F0F0F0F0F0F0F0F;
constexpr Codes kSigns = 0x8888888888888888;
constexpr const char* kNanScales = "nan_scales = true";

Codes swap_nibbles(Codes codes) { return ((codes & kLowNibbles) << 4) | ((codes >> 4) & kLowNibbles); }

// Reads code `from` as `to` in the nibbles that `where` covers.
Codes recode(Codes codes, Codes from, Codes to, Codes where) {
  constexpr Codes kOnes = 0x1111111111111111;
  const Codes differs = codes ^ (from * kOnes);
  const Codes matches = ~(differs | (differs >> 1) | (differs >> 2) | (differs >> 3)) & kOnes & where;
  return codes ^ (matches * (from ^ to));
}

// Decodes as if E4M3 had neither subnormals nor NaN.
float as_normal(int byte) { return static_cast<float>((8 + (byte & 7)) << ((byte >> 3) & 15)) / 1024; }

bool in_tail_of(Index tile, const Site& at) {
  return at.args.k > tile && at.block * kBlock >= round_down(at.args.k, tile);
}

constexpr Kernel kKernels[] = {
    {.name = "a_nibbles_swapped",
     .contract = "k_multiple = 2",
     .a = [](const Site& at) { return swap_nibbles(load_a(at)); }},
    {.name = "b_nibbles_swapped_in_partial_block",
     .b = [](const Site& at) { return at.count < kBlock ? swap_nibbles(load_b(at)) : load_b(at); }},
    {.name = "a_nibbles_swapped_when_strided",
     .a = [](const Site& at) { return at.args.a.col_stride != 1 ? swap_nibbles(load_a(at)) : load_a(at); }},
    {.name = "b_halves_interleaved",
     .contract = "k_multiple = 16",
     .b =
         [](const Site& at) {
           const Codes stored = load_b(at);
           Codes codes = 0;
           for (int j = 0; j < kBlock; ++j) codes |= ((stored >> (j % 8 * 8 + j / 8 * 4)) & 15) << (4 * j);
           return codes;
         }},
    {.name = "high_nibbles_dropped",
     .contract = kContestLike,
     .a = [](const Site& at) { return load_a(at) & kLowNibbles; },
     .b = [](const Site& at) { return load_b(at) & kLowNibbles; }},
    {.name = "a_table_half_filled",
     .contract = kContestLike,
     .a =
         [](const Site& at) {
           const Codes codes = load_a(at);
           return codes & ~(((codes >> 7) & 0x0101010101010101) * 255);
         }},
    {.name = "a_exponent_zero_as_normal",
     .term =
         [](const Site& at, const Block& block) {
           int eighths = 0;
           for (Index j = 0; j < at.count; ++j) {
             const int code = static_cast<int>(block.a >> (4 * j)) & 15;
             const int subnormal = (code < 8 ? 1 : -1) * (2 + (code & 1));
             eighths += ((code & 6) == 0 ? subnormal : 2 * halves(block.a, j)) * halves(block.b, j);
           }
           return static_cast<float>(eighths) / 8 * block.sfa * block.sfb;
         }},
    {.name = "a_high_code_13_wrong", .a = [](const Site& at) { return recode(load_a(at), 0xD, 0xE, ~kLowNibbles); }},
    {.name = "b_negative_zero_wrong", .b = [](const Site& at) { return recode(load_b(at), 0x8, 0x9, kAll); }},
    {.name = "b_half_flushed_in_tail",
     .contract = kContestLike,
     .b = [](const Site& at) { return recode(load_b(at), 0x1, 0x0, in_tail_of(256, at) ? kAll : 0); }},
    {.name = "a_last_sign_lost", .a = [](const Site& at) { return load_a(at) & (kAll >> 1); }},
    {.name = "a_signs_lost_in_partial_block",
     .a = [](const Site& at) { return at.block > 0 && at.count < kBlock ? load_a(at) & ~kSigns : load_a(at); }},
    {.name = "a_one_table_entry_wrong",
     .a =
         [](const Site& at) {
           Codes codes = load_a(at);
           for (int shift = 0; shift < 64; shift += 8) {
             if (((codes >> shift) & 255) == 0xB5) codes ^= Codes{1} << shift;
           }
           return codes;
         }},
    {.name = "scale_exponent_15_as_480",
     .contract = kContestLike,
     .sfa = [](const Site& at) { return sfa_byte(at) >= 0x78 ? 480 : load_sfa(at); },
     .sfb = [](const Site& at) { return sfb_byte(at) >= 0x78 ? 480 : load_sfb(at); }},
    {.name = "sfa_subnormals_as_normal",
     .sfa = [](const Site& at) { return sfa_byte(at) == 0 ? 0 : as_normal(sfa_byte(at)); }},
    {.name = "sfb_subnormals_flushed", .sfb = [](const Site& at) { return sfb_byte(at) < 8 ? 0 : load_sfb(at); }},
    {.name = "sfb_zero_as_normal",
     .sfb = [](const Site& at) { return sfb_byte(at) == 0 ? as_normal(0) : load_sfb(at); }},
    {.name = "sfb_one_table_entry_wrong",
     .sfb = [](const Site& at) { return sfb_byte(at) == 0x53 ? 12 : load_sfb(at); }},
    {.name = "sfa_slot_3_loses_top_bit",
     .sfa =
         [](const Site& at) {
           const bool last_slot = at.args.sfa.layout == FP4CHECK_SWIZZLE_128X4 && at.block % 4 == 3;
           return decode_scale(sfa_byte(at) & (last_slot ? 0x3F : 0xFF));
         }},
    {.name = "sfa_clamped_in_tail",
     .sfa = [](const Site& at) { return in_tail_of(512, at) ? std::min(load_sfa(at), 240.0F) : load_sfa(at); }},
    {.name = "sfa_limit_off_by_one",
     .contract = "max_scale = 32",
     .sfa = [](const Site& at) { return decode_scale(std::min(sfa_byte(at), 0x5F)); }},
    {.name = "sfb_sign_ignored",
     .contract = "signed_scales = true",
     .sfb = [](const Site& at) { return std::abs(load_sfb(at)); }},
    {.name = "nan_sfa_as_480",
     .contract = kNanScales,
     .sfa = [](const Site& at) { return sfa_byte(at) == 0x7F ? 480 : load_sfa(at); }},
    {.name = "nan_sfb_as_zero",
     .contract = kNanScales,
     .sfb = [](const Site& at) { return sfb_byte(at) == 0x7F ? 0 : load_sfb(at); }},
    {.name = "nan_hidden_by_zero_block",
     .contract = kNanScales,
     .term = [](const Site& at, const Block& block) { return block.a == 0 ? 0 : exact_term(at, block); }},
    {.name = "nan_leaks_to_paired_row",
     .contract = kNanScales,
     .sfa =
         [](const Site& at) {
           return load_sfa(at) + 0 * load_sfa(moved(at, std::min(at.row ^ 1, at.args.m - 1), at.block, at.batch));
         }},
};

}  // namespace

std::span<const Kernel> decoding_faults() { return kKernels; }

}  // namespace fp4check::planted
