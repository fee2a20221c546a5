// Faults of shortcuts that the values choose: for equal data, for a sentinel, for integers that seem wide enough.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "tests/faults/cpu_gemv.hpp"

namespace fp4check::planted {
namespace {

constexpr Codes kMinusSixes = ~Codes{0};

bool are_equal(const Block& x, const Block& y) { return x.a == y.a && x.b == y.b && x.sfa == y.sfa && x.sfb == y.sfb; }

// Gives the sum of the output before, where `seem_equal` takes the two for twins.
template <typename SeemEqual>
Sum reuse_sum(const Site& at, Blocks blocks, bool may_reuse, SeemEqual seem_equal) {
  static std::vector<Block> before;
  if (!may_reuse || !seem_equal(before, blocks)) before.assign(blocks.begin(), blocks.end());
  return sum_fp32(at, before);
}

Sum reuse_row_with_equal_ends(const Site& at, Blocks blocks) {
  return reuse_sum(at, blocks, at.row > 0 && blocks.size() >= 16, [](Blocks x, Blocks y) {
    const auto is_full = [](const Block& block) { return block.term != 0; };
    return std::ranges::all_of(x.first(4), is_full) && std::ranges::equal(x.first(4), y.first(4), are_equal) &&
           std::ranges::equal(x.last(4), y.last(4), are_equal);
  });
}

Sum reuse_batch_with_equal_codes(const Site& at, Blocks blocks) {
  return reuse_sum(at, blocks, at.args.m == 1 && at.batch > 0 && blocks.size() >= 4, [](Blocks x, Blocks y) {
    return are_equal(x.front(), y.front()) &&
           std::ranges::equal(x, y, [](const Block& p, const Block& q) { return p.a == q.a && p.b == q.b; });
  });
}

using Bytes = std::span<const std::uint8_t>;

// A copy of b, made again when its address, its size or its digest changes.
template <std::uint64_t (*kDigest)(Bytes)>
void use_copy_of_b(Args& args) {
  static std::array<Index, 3> key;
  static std::vector<std::uint8_t> copy;
  if (args.l != 1 || args.b.col_stride != 1 || args.k < 512) return;
  const Bytes now(address(args.b, 0, 0, 0), row_bytes(args));
  const std::array own_key{reinterpret_cast<Index>(now.data()), args.k, static_cast<Index>(kDigest(now))};
  if (std::exchange(key, own_key) != own_key) copy.assign(now.begin(), now.end());
  args.b.data = copy.data();
}

std::uint64_t hash_of_a_quarter(Bytes bytes) {
  std::uint64_t hash = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) hash = hash * 1000003 + (at % 32 < 8 ? bytes[at] : 0);
  return hash;
}

std::uint64_t sum_of_words(Bytes bytes) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) sum += std::uint64_t{bytes[at]} << at % 8 * 8;
  return sum;
}

// Of the last bit of the two scales' product.
int last_bit(const Block& block) {
  return std::max(std::ilogb(block.sfa), -6) + std::max(std::ilogb(block.sfb), -6) - 6;
}

// Adds in 32 bits where the scales lie close together.
Sum sum_in_int32_where_close(const Site& at, Blocks blocks) {
  const auto has_zero_scale = [](const Block& block) { return block.sfa == 0 || block.sfb == 0; };
  if (std::ranges::any_of(blocks, has_zero_scale)) return sum_fp32(at, blocks);
  const auto [least, most] = std::ranges::minmax(blocks, {}, last_bit);
  if (last_bit(most) - last_bit(least) > 8) return sum_fp32(at, blocks);
  std::int64_t units = 0;
  for (const Block& block : blocks) units += static_cast<std::int64_t>(std::ldexp(block.term, 2 - last_bit(least)));
  return std::ldexp(static_cast<Sum>(static_cast<std::int32_t>(units)), last_bit(least) - 2);
}

// One 32-bit sum for each power of two. Only the longest rows of the largest significands outgrow it.
Sum sum_in_int32_bins(const Site&, Blocks blocks) {
  std::map<int, std::int64_t> bins;
  for (const Block& block : blocks)
    bins[last_bit(block)] += static_cast<std::int64_t>(std::ldexp(block.term, 2 - last_bit(block)));
  Sum sum = 0;
  for (const auto& [bit, units] : bins) sum += std::ldexp(static_cast<Sum>(static_cast<std::int32_t>(units)), bit - 2);
  return sum;
}

// Aligns terms to the largest scale product, be that block's values zero or not. The shift wraps at 2^30.
Sum sum_under_largest_scale(const Site& at, Blocks blocks) {
  float largest = 0;
  for (const Block& block : blocks) largest = std::max(largest, block.sfa * block.sfb);
  const auto wraps = [largest](const Block& block) { return block.sfa * block.sfb < largest * 0x1p-30F; };
  std::vector<Block> kept(blocks.begin(), blocks.end());
  for (Block& block : kept) block.term *= wraps(block) ? 0x1p30F : 1.0F;
  return sum_fp32(at, kept);
}

// Takes the first sfa for all when each group of four equals the first group.
Sum sum_with_uniform_sfa(const Site& at, Blocks blocks) {
  const bool seems_uniform =
      blocks.size() >= 16 && blocks[0].sfa != 0 &&
      std::ranges::equal(blocks.subspan(4), blocks.first(blocks.size() - 4), {}, &Block::sfa, &Block::sfa);
  if (!seems_uniform) return sum_fp32(at, blocks);
  float sum = 0;
  for (const Block& block : blocks) sum += dot(block.a, block.b) * blocks[0].sfa * block.sfb;
  return sum;
}

constexpr Kernel kKernels[] = {
    {.name = "sfa_compared_by_words", .contract = kContestLike, .sum = sum_with_uniform_sfa},
    {.name = "rows_compared_by_their_ends", .contract = kContestLike, .sum = reuse_row_with_equal_ends},
    {.name = "batches_compared_by_their_codes", .sum = reuse_batch_with_equal_codes},
    {.name = "b_cached_by_sample", .contract = "k_multiple = 16", .view = use_copy_of_b<hash_of_a_quarter>},
    {.name = "b_cached_by_checksum", .contract = "k_multiple = 16", .view = use_copy_of_b<sum_of_words>},
    {.name = "int32_bins_overflow", .contract = "max_k = 70000", .sum = sum_in_int32_bins},
    {.name = "minus_sixes_taken_for_empty",
     .term =
         [](const Site& at, const Block& block) {
           return block.a == kMinusSixes && block.b == kMinusSixes ? 0 : exact_term(at, block);
         }},
    {.name = "int32_sum_lacks_headroom", .contract = "max_k = 1024", .sum = sum_in_int32_where_close},
    {.name = "alignment_shift_wraps", .sum = sum_under_largest_scale},
};

}  // namespace

std::span<const Kernel> shortcut_faults() { return kKernels; }

}  // namespace fp4check::planted
