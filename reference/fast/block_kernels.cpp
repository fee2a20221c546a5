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

// All but the last shift is done on bytes, of which a vector holds four times as many. Returns whether a code is NaN.
HWY_INLINE bool decode_block(const std::uint8_t* codes, IntegerBlock& block) {
  constexpr hn::ScalableTag<std::uint8_t> kU8;
  std::uint8_t significands[kBlockSize], shifts[kBlockSize];
  bool has_nan = false;
  for (std::size_t j = 0; j < kBlockSize; j += hn::Lanes(kU8)) {
    const auto bits = hn::LoadU(kU8, codes + j);
    const auto code = hn::And(bits, hn::Set(kU8, 0x7F));
    has_nan |= !hn::AllFalse(kU8, hn::Eq(code, hn::Set(kU8, 0x7F)));
    // Taking all but one from the exponent field leaves the hidden bit in its place.
    const auto taken = hn::SaturatedSub(hn::And(bits, hn::Set(kU8, 0x78)), hn::Set(kU8, 8));
    hn::StoreU(hn::IfThenElse(hn::Eq(code, bits), hn::Sub(code, taken), hn::Sub(taken, code)), kU8, significands + j);
    hn::StoreU(hn::ShiftRight<3>(taken), kU8, shifts + j);
  }
  const auto widened = [](const std::uint8_t* bytes) {
    return hn::PromoteTo(
        kI32, hn::LoadU(hn::Rebind<std::int8_t, decltype(kI32)>(), reinterpret_cast<const std::int8_t*>(bytes)));
  };
#pragma GCC unroll 4
  for (std::size_t j = 0; j < kBlockSize; j += hn::Lanes(kI32))
    hn::Store(hn::Shl(widened(significands + j), widened(shifts + j)), kI32, block.numbers + j);
  return has_nan;
}

bool decode_codes(std::span<const std::uint8_t> codes, IntegerBlock* blocks) {
  bool has_nan = false;
  for (; codes.size() >= kBlockSize; codes = codes.subspan(kBlockSize))
    has_nan |= decode_block(codes.data(), *blocks++);
  if (codes.empty()) return !has_nan;
  std::uint8_t padded[kBlockSize] = {};
  std::ranges::copy(codes, padded);
  return !decode_block(padded, *blocks) && !has_nan;
}

HWY_INLINE std::int64_t multiply_block(const IntegerBlock& a, const IntegerBlock& b) {
#if HWY_TARGET == HWY_SCALAR
  std::int64_t sum = 0;
  for (std::size_t j = 0; j < kBlockSize; ++j) sum += std::int64_t{a.numbers[j]} * b.numbers[j];
  return sum;
#else
  constexpr hn::Repartition<std::int64_t, decltype(kI32)> kI64;
  auto sums = hn::Zero(kI64);
#pragma GCC unroll 4
  for (std::size_t j = 0; j < kBlockSize; j += hn::Lanes(kI32)) {
    const auto x = hn::Load(kI32, a.numbers + j), y = hn::Load(kI32, b.numbers + j);
    sums = hn::Add(sums, hn::Add(hn::MulEven(x, y), hn::MulEven(hn::Shuffle2301(x), hn::Shuffle2301(y))));
  }
  return hn::GetLane(hn::SumOfLanes(kI64, sums));
#endif
}

void multiply_each_block(const IntegerBlock* a, const IntegerBlock* b, std::span<std::int64_t> dots) {
  for (std::int64_t& dot : dots) dot = multiply_block(*a++, *b++);
}

}  // namespace
}  // namespace fp4check::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fp4check {

HWY_EXPORT(decode_codes);
HWY_EXPORT(multiply_each_block);

bool decode_e4m3(std::span<const std::uint8_t> codes, IntegerBlock* blocks) {
  return HWY_DYNAMIC_DISPATCH(decode_codes)(codes, blocks);
}

void multiply_blocks(const IntegerBlock* a, const IntegerBlock* b, std::span<std::int64_t> dots) {
  HWY_DYNAMIC_DISPATCH(multiply_each_block)(a, b, dots);
}

}  // namespace fp4check
#endif
