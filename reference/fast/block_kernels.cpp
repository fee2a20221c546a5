// Highway compiles this file once for each instruction set.
#include "reference/fast/block_kernels.hpp"

#include <algorithm>

#include "reference/fast/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference/fast/block_kernels.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace fp4check::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<std::int32_t> kI32;
constexpr std::size_t kBlockSize = kMxfp8.block_size;

// Returns whether a code is NaN.
HWY_INLINE bool decode_block(const std::uint8_t* codes, SplitBlock& block) {
  constexpr hn::ScalableTag<std::uint8_t> kU8;
  bool has_nan = false;
  for (std::size_t j = 0; j < kBlockSize; j += hn::Lanes(kU8)) {
    const auto bits = hn::LoadU(kU8, codes + j);
    const auto code = hn::And(bits, hn::Set(kU8, 0x7F));
    has_nan |= !hn::AllFalse(kU8, hn::Eq(code, hn::Set(kU8, 0x7F)));
    // Taking all but one from the exponent field leaves the hidden bit in its place.
    const auto taken = hn::SaturatedSub(hn::And(bits, hn::Set(kU8, 0x78)), hn::Set(kU8, 8));
    hn::StoreU(hn::IfThenElse(hn::Eq(code, bits), hn::Sub(code, taken), hn::Sub(taken, code)), kU8,
               block.significands + j);
    hn::StoreU(hn::ShiftRight<3>(taken), kU8, block.shifts + j);
  }
  return has_nan;
}

bool decode_codes(std::span<const std::uint8_t> codes, SplitBlock* blocks) {
  bool has_nan = false;
  for (; codes.size() >= kBlockSize; codes = codes.subspan(kBlockSize))
    has_nan |= decode_block(codes.data(), *blocks++);
  if (codes.empty()) return !has_nan;
  std::uint8_t padded[kBlockSize] = {};
  std::ranges::copy(codes, padded);
  return !decode_block(padded, *blocks) && !has_nan;
}

constexpr hn::ScalableTag<std::int64_t> kI64;
using I64 = hn::Vec<decltype(kI64)>;

HWY_INLINE auto widened(const std::uint8_t* bytes) {
  return hn::PromoteTo(
      kI32, hn::LoadU(hn::Rebind<std::int8_t, decltype(kI32)>(), reinterpret_cast<const std::int8_t*>(bytes)));
}

// The lanes add up to the dot product.
HWY_INLINE I64 multiply_block(const SplitBlock& a, const IntegerBlock& b) {
  I64 sums = hn::Zero(kI64);
#pragma GCC unroll 4
  for (std::size_t j = 0; j < kBlockSize; j += hn::Lanes(kI32)) {
    const auto x = hn::Shl(widened(a.significands + j), widened(a.shifts + j)), y = hn::Load(kI32, b.numbers + j);
#if HWY_TARGET == HWY_SCALAR
    sums = hn::Add(sums, hn::MulEven(x, y));
#else
    sums = hn::Add(sums, hn::Add(hn::MulEven(x, y), hn::MulEven(hn::Shuffle2301(x), hn::Shuffle2301(y))));
#endif
  }
  return sums;
}

// Blocks with the same scale share a sum, so that few sums have to be widened and shifted.
__int128 multiply_row(const IntegerRow& a, const IntegerBlock* b) {
  constexpr std::size_t kMostBlocks = 512;  // A block's sum is under 2^54.
  const int scales = a.largest_scale - a.least_scale + 1;
  __int128 total = 0;
  for (std::size_t first = 0; first < a.scales.size(); first += kMostBlocks) {
    I64 sums[kMostScaleBits + 1];
    std::fill_n(sums, scales, hn::Zero(kI64));
    const SplitBlock* units = a.units.data() + first;
    const int least = a.least_scale;
    for (const std::uint8_t scale : a.scales.subspan(first, std::min(kMostBlocks, a.scales.size() - first)))
      sums[scale - least] = hn::Add(sums[scale - least], multiply_block(*units++, *b++));
    for (int shift = 0; shift < scales; ++shift)
      total += static_cast<__int128>(hn::GetLane(hn::SumOfLanes(kI64, sums[shift]))) << shift;
  }
  return total;
}

}  // namespace
}  // namespace fp4check::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fp4check {

HWY_EXPORT(decode_codes);
HWY_EXPORT(multiply_row);

bool decode_e4m3(std::span<const std::uint8_t> codes, SplitBlock* blocks) {
  return HWY_DYNAMIC_DISPATCH(decode_codes)(codes, blocks);
}

__int128 multiply_blocks(const IntegerRow& a, const IntegerBlock* b) {
  return HWY_DYNAMIC_DISPATCH(multiply_row)(a, b);
}

}  // namespace fp4check
#endif
