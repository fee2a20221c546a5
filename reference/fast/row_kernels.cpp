// Highway compiles this file once for each instruction set.
#include "reference/fast/row_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "reference/fast/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference/fast/row_kernels.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace fp4check::HWY_NAMESPACE {
namespace {

int lowest_bit_of(std::uint64_t any_bits) { return any_bits == 0 ? 0 : std::countr_zero(any_bits); }

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__

// The portable kernels.

struct DecodedBlock {
  std::int8_t values[kNvfp4.block_size];
  std::int32_t scale;
};
static_assert(sizeof(DecodedBlock) * kMaxStepBlocks <= sizeof(DecodedVector::Storage));

void decode_vector(PackedRow b, DecodedVector& decoded) {
  auto* blocks = reinterpret_cast<DecodedBlock*>(decoded.storage.data());
  decoded.nan = false;
  for (std::int64_t s = 0; s < kNvfp4.blocks(decoded.shape.k); ++s) {
    blocks[s].scale = kE4m3.units(b.scales[s]);
    decoded.nan = decoded.nan || kE4m3.is_nan(b.scales[s]);
  }
  for (std::int64_t j = 0; j < decoded.shape.k; ++j) {
    blocks[j / kNvfp4.block_size].values[j % kNvfp4.block_size] =
        static_cast<std::int8_t>(kE2m1.units(ConstCodeRow(kE2m1, b.values)[j]));
  }
}

template <bool kAllTerms>
IntegerTerms multiply_row(PackedRow a, const DecodedVector& b) {
  static constexpr std::array kUnits{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  const auto* blocks = reinterpret_cast<const DecodedBlock*>(b.storage.data());
  IntegerTerms row{.nan = b.nan};
  std::uint64_t any_bits = 0;
  for (std::int64_t s = 0; s < kNvfp4.blocks(b.shape.k); ++s) {
    const std::int64_t scale = std::int64_t{kE4m3.units(a.scales[s])} * blocks[s].scale;
    int sum = 0, magnitude = 0, count = 0, bits = 0;
    for (std::int64_t j = 0; j < std::min(kNvfp4.block_size, b.shape.k - s * kNvfp4.block_size); ++j) {
      const int product = kUnits[ConstCodeRow(kE2m1, a.values)[s * kNvfp4.block_size + j]] * blocks[s].values[j];
      sum += product;
      magnitude += std::abs(product);
      count += static_cast<int>(product != 0);
      bits |= product;
    }
    row.sum += sum * scale;
    row.nan = row.nan || kE4m3.is_nan(a.scales[s]);
    if constexpr (kAllTerms) {
      row.magnitude += magnitude * std::abs(scale);
      row.count += scale == 0 ? 0 : count;
      any_bits |= static_cast<std::uint64_t>(bits * scale);
    }
  }
  row.grain = lowest_bit_of(any_bits);
  return row;
}

void decode_plane(std::span<const std::int8_t> digits, DecodedVector& plane) {
  auto* blocks = reinterpret_cast<DecodedBlock*>(plane.storage.data());
  for (std::int64_t j = 0; j < std::ssize(digits); ++j) {
    blocks[j / kNvfp4.block_size].values[j % kNvfp4.block_size] = digits[j];
    blocks[j / kNvfp4.block_size].scale = 1;
  }
}

bool sum_planes(PackedRow a, std::span<const DecodedVector> planes, std::int64_t* sums) {
  for (const DecodedVector& plane : planes) {
    const IntegerTerms row = multiply_row<false>(a, plane);
    if (row.nan) return false;
    *sums++ = row.sum;
  }
  return true;
}

#else

// A step gives each block one 32-bit lane. Its 16 values are spread over that lane in four vectors of bytes, so all
// sums within a block stay within a lane.

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<std::int32_t, kMaxStepBlocks> kI32;
constexpr hn::Repartition<std::uint8_t, decltype(kI32)> kU8;
constexpr hn::Repartition<std::int8_t, decltype(kI32)> kI8;
constexpr hn::Repartition<std::int16_t, decltype(kI32)> kI16;
constexpr hn::Repartition<std::int64_t, decltype(kI32)> kI64;
using U8 = hn::Vec<decltype(kU8)>;
using I8 = hn::Vec<decltype(kI8)>;
using I16 = hn::Vec<decltype(kI16)>;
using I32 = hn::Vec<decltype(kI32)>;
using I64 = hn::Vec<decltype(kI64)>;

constexpr std::int64_t kStepBlocks = hn::MaxLanes(kI32);
constexpr std::int64_t kStepBytes = kStepBlocks * kNvfp4.block_bytes();
constexpr int kQuarters = 4;

// The byte multiply takes one unsigned operand, so a's values are raised by this much.
constexpr std::uint8_t kBias = 12;

using Table = std::uint8_t[16];
constexpr Table kBiasedUnitsOfCode{12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
constexpr Table kMagnitudeOfCode{0, 1, 2, 3, 4, 6, 8, 12, 0, 1, 2, 3, 4, 6, 8, 12};
// Trailing zeros add up in a product. Zero is given 7, which no product of other values reaches.
constexpr Table kTrailingZerosOfCode{7, 0, 1, 0, 2, 1, 3, 2, 7, 0, 1, 0, 2, 1, 3, 2};
constexpr Table kTrailingZerosOfMagnitude{7, 0, 1, 0, 2, 0, 1, 0, 3, 0, 1, 0, 2, 0, 1, 0};
constexpr Table kLowestBitOfTrailingZeros{1, 2, 4, 8, 16, 32, 64};

struct DecodedStep {
  std::int8_t values[kQuarters][kStepBlocks * kNvfp4.block_size / kQuarters];
  std::int32_t bias_sums[kStepBlocks];  // What kBias adds to each block's dot product.
  std::int32_t scales[kStepBlocks];
};
static_assert(sizeof(DecodedStep) * (kMaxStepBlocks / kStepBlocks) == sizeof(DecodedVector::Storage));

// The end of a row, copied so that no load passes it.
struct PaddedStep {
  std::uint8_t values[kStepBytes] = {};
  std::uint8_t scales[kStepBlocks] = {};

  HWY_INLINE void fill(PackedRow row, const Shape& shape, std::int64_t step) {
    std::memcpy(values, row.values + step * kStepBytes, kNvfp4.row_bytes(shape.k) - step * kStepBytes);
    std::memcpy(scales, row.scales + step * kStepBlocks, kNvfp4.blocks(shape.k) - step * kStepBlocks);
  }
};

HWY_INLINE U8 look_up(const Table& table, U8 indices) {
  return hn::TableLookupBytes(hn::LoadDup128(kU8, table), indices);
}

// Multiplies bytes and adds neighbours, which Highway 1.0.3 has no operation for.
HWY_INLINE I16 multiply_pairs(U8 x, I8 y) {
#if HWY_TARGET == HWY_AVX2
  return I16{_mm256_maddubs_epi16(x.raw, y.raw)};
#elif HWY_TARGET == HWY_SSE4
  return I16{_mm_maddubs_epi16(x.raw, y.raw)};
#else
  const I16 xs = hn::BitCast(kI16, x);  // No byte of x has its top bit set.
  const I16 ys = hn::BitCast(kI16, y);
  return hn::Add(hn::Mul(hn::And(xs, hn::Set(kI16, 0xFF)), hn::ShiftRight<8>(hn::ShiftLeft<8>(ys))),
                 hn::Mul(hn::ShiftRight<8>(xs), hn::ShiftRight<8>(ys)));
#endif
}

HWY_INLINE I32 add_pairs(I16 x) {
  I32 odd = hn::Zero(kI32);
  const I32 even = hn::ReorderWidenMulAccumulate(kI32, x, hn::Set(kI16, 1), hn::Zero(kI32), odd);
  return hn::RearrangeToOddPlusEven(even, odd);
}

struct Codes {
  U8 quarters[kQuarters];
};

HWY_INLINE Codes load_codes(const std::uint8_t* values) {
  const I32 lower = hn::BitCast(kI32, hn::LoadU(kU8, values));
  const I32 upper = hn::BitCast(kI32, hn::LoadU(kU8, values + kStepBytes / 2));
  const U8 fronts = hn::BitCast(kU8, hn::ConcatEven(kI32, upper, lower));
  const U8 backs = hn::BitCast(kU8, hn::ConcatOdd(kI32, upper, lower));
  const U8 nibble = hn::Set(kU8, 15);
  return {{hn::And(fronts, nibble), hn::ShiftRight<4>(fronts), hn::And(backs, nibble), hn::ShiftRight<4>(backs)}};
}

// kE4m3.units in each lane. Sets the lanes of `nans` where a scale is NaN.
HWY_INLINE I32 load_scales(const std::uint8_t* scales, I32& nans) {
  const I32 bits = hn::PromoteTo(
      kI32, hn::LoadU(hn::Rebind<std::int8_t, decltype(kI32)>(), reinterpret_cast<const std::int8_t*>(scales)));
  const I32 code = hn::And(bits, hn::Set(kI32, 0x7F));
  const I32 nan = hn::VecFromMask(kI32, hn::Eq(code, hn::Set(kI32, 0x7F)));
  nans = hn::Or(nans, nan);
  // Taking all but one from the exponent field leaves the hidden bit in its place.
  const I32 shift = hn::Max(hn::Sub(hn::ShiftRight<3>(code), hn::Set(kI32, 1)), hn::Zero(kI32));
  const I32 magnitude = hn::AndNot(nan, hn::Shl(hn::Sub(code, hn::ShiftLeft<3>(shift)), shift));
  const I32 sign = hn::BroadcastSignBit(bits);
  return hn::Sub(hn::Xor(magnitude, sign), sign);
}

HWY_INLINE bool any_set(I32 lanes) { return !hn::AllTrue(kI32, hn::Eq(lanes, hn::Zero(kI32))); }

HWY_INLINE void decode_step(const std::uint8_t* values, const std::uint8_t* scales, DecodedStep& step, I32& nans) {
  const Codes codes = load_codes(values);
  I16 bias_sums = hn::Zero(kI16);
  for (int q = 0; q < kQuarters; ++q) {
    const I8 decoded = hn::BitCast(kI8, hn::Sub(look_up(kBiasedUnitsOfCode, codes.quarters[q]), hn::Set(kU8, kBias)));
    hn::Store(decoded, kI8, step.values[q]);
    bias_sums = hn::Add(bias_sums, multiply_pairs(hn::Set(kU8, kBias), decoded));
  }
  hn::Store(add_pairs(bias_sums), kI32, step.bias_sums);
  hn::Store(load_scales(scales, nans), kI32, step.scales);
}

void decode_vector(PackedRow b, DecodedVector& decoded) {
  const Shape& shape = decoded.shape;
  auto* steps = reinterpret_cast<DecodedStep*>(decoded.storage.data());
  const std::int64_t last = (kNvfp4.blocks(shape.k) - 1) / kStepBlocks;
  PaddedStep tail;
  tail.fill(b, shape, last);
  // A zero in b's spare nibble cancels whatever a holds in its own.
  if (shape.k % 2 != 0) tail.values[(kNvfp4.row_bytes(shape.k) - 1) % kStepBytes] &= 15U;
  I32 nans = hn::Zero(kI32);
  for (std::int64_t s = 0; s < last; ++s) {
    decode_step(b.values + s * kStepBytes, b.scales + s * kStepBlocks, steps[s], nans);
  }
  decode_step(tail.values, tail.scales, steps[last], nans);
  decoded.nan = any_set(nans);
}

// Left to the processor's own prefetching, a quarter of the time goes to waiting for memory.
HWY_INLINE void prefetch_ahead(PackedRow row, std::int64_t step) {
  constexpr std::int64_t kAheadBytes = 2048;
  hwy::Prefetch(row.values + step * kStepBytes + kAheadBytes);
}

struct Totals {
  I64 sum, magnitude, any_bits;
  I32 count, nans;
};

HWY_INLINE I64 multiply_odd(I32 x, I32 y) { return hn::MulEven(hn::Shuffle2301(x), hn::Shuffle2301(y)); }

// A block's sum is at most 2,304, so it takes one scale in 32 bits and needs 64 only for the other.
HWY_INLINE I64 scale_blocks(I32 sums, I32 sfa, I32 sfb) {
  const I32 scaled = hn::Mul(sums, sfa);
  return hn::Add(hn::MulEven(scaled, sfb), multiply_odd(scaled, sfb));
}

HWY_INLINE void add_sum(const Codes& a, I32 sfa, const DecodedStep& b, Totals& totals) {
  I16 sums = hn::Zero(kI16);
#pragma GCC unroll 4
  for (int q = 0; q < kQuarters; ++q) {
    sums = hn::Add(sums, multiply_pairs(look_up(kBiasedUnitsOfCode, a.quarters[q]), hn::Load(kI8, b.values[q])));
  }
  const I32 dots = hn::Sub(add_pairs(sums), hn::Load(kI32, b.bias_sums));
  totals.sum = hn::Add(totals.sum, scale_blocks(dots, sfa, hn::Load(kI32, b.scales)));
}

HWY_INLINE void add_statistics(const Codes& a, I32 sfa, const DecodedStep& b, Totals& totals) {
  I16 magnitudes = hn::Zero(kI16);
  U8 lowest_bits = hn::Zero(kU8);
  U8 counts = hn::Zero(kU8);
#pragma GCC unroll 4
  for (int q = 0; q < kQuarters; ++q) {
    const I8 b_magnitudes = hn::Abs(hn::Load(kI8, b.values[q]));
    magnitudes = hn::Add(magnitudes, multiply_pairs(look_up(kMagnitudeOfCode, a.quarters[q]), b_magnitudes));
    const U8 trailing_zeros = hn::Add(look_up(kTrailingZerosOfCode, a.quarters[q]),
                                      look_up(kTrailingZerosOfMagnitude, hn::BitCast(kU8, b_magnitudes)));
    const U8 lowest_bit = look_up(kLowestBitOfTrailingZeros, trailing_zeros);
    lowest_bits = hn::Or(lowest_bits, lowest_bit);
    counts = hn::Add(counts, hn::Min(lowest_bit, hn::Set(kU8, 1)));
  }
  const I32 sfb = hn::Load(kI32, b.scales);
  totals.magnitude = hn::Add(totals.magnitude, scale_blocks(add_pairs(magnitudes), hn::Abs(sfa), hn::Abs(sfb)));

  const auto vanishes = hn::Eq(hn::Min(hn::Abs(sfa), hn::Abs(sfb)), hn::Zero(kI32));
  totals.count =
      hn::Add(totals.count, hn::IfThenZeroElse(vanishes, add_pairs(multiply_pairs(counts, hn::Set(kI8, 1)))));

  // Scaling the union of a block's lowest bits gives a number with the trailing zeros of its finest term.
  I32 bits = hn::BitCast(kI32, lowest_bits);
  bits = hn::Or(bits, hn::ShiftRight<16>(bits));
  bits = hn::Mul(hn::And(hn::Or(bits, hn::ShiftRight<8>(bits)), hn::Set(kI32, 0xFF)), sfa);
  totals.any_bits = hn::Or(totals.any_bits, hn::Or(hn::MulEven(bits, sfb), multiply_odd(bits, sfb)));
}

template <bool kAllTerms>
HWY_INLINE void add_step(const std::uint8_t* values, const std::uint8_t* scales, const DecodedStep& b, Totals& totals) {
  const Codes codes = load_codes(values);
  const I32 sfa = load_scales(scales, totals.nans);
  add_sum(codes, sfa, b, totals);
  if constexpr (kAllTerms) add_statistics(codes, sfa, b, totals);
}

HWY_INLINE std::uint64_t union_of_lanes(I64 lanes) {
  std::int64_t stored[hn::MaxLanes(kI64)];
  hn::StoreU(lanes, kI64, stored);
  std::uint64_t bits = 0;
  for (const std::int64_t lane : stored) bits |= static_cast<std::uint64_t>(lane);
  return bits;
}

template <bool kAllTerms>
IntegerTerms multiply_row(PackedRow a, const DecodedVector& b) {
  const auto* steps = reinterpret_cast<const DecodedStep*>(b.storage.data());
  const std::int64_t whole_steps = kNvfp4.row_bytes(b.shape.k) / kStepBytes;
  const bool has_tail = kNvfp4.row_bytes(b.shape.k) % kStepBytes != 0;
  PaddedStep tail;
  if (has_tail) tail.fill(a, b.shape, whole_steps);

  Totals totals{hn::Zero(kI64), hn::Zero(kI64), hn::Zero(kI64), hn::Zero(kI32), hn::Zero(kI32)};
  for (std::int64_t s = 0; s < whole_steps; ++s) {
    prefetch_ahead(a, s);
    add_step<kAllTerms>(a.values + s * kStepBytes, a.scales + s * kStepBlocks, steps[s], totals);
  }
  if (has_tail) add_step<kAllTerms>(tail.values, tail.scales, steps[whole_steps], totals);

  IntegerTerms row{.sum = hn::GetLane(hn::SumOfLanes(kI64, totals.sum)), .nan = b.nan || any_set(totals.nans)};
  if constexpr (kAllTerms) {
    row.magnitude = hn::GetLane(hn::SumOfLanes(kI64, totals.magnitude));
    row.count = hn::GetLane(hn::SumOfLanes(kI32, totals.count));
    row.grain = lowest_bit_of(union_of_lanes(totals.any_bits));
  }
  return row;
}

void decode_plane(std::span<const std::int8_t> digits, DecodedVector& plane) {
  constexpr std::int64_t kBlock = kNvfp4.block_size;
  std::ranges::fill(plane.storage, DecodedVector::Storage{});
  auto* steps = reinterpret_cast<DecodedStep*>(plane.storage.data());
  for (std::int64_t j = 0; j < std::ssize(digits); ++j) {
    DecodedStep& step = steps[j / kBlock / kStepBlocks];
    const std::int64_t lane = j / kBlock % kStepBlocks;
    // As load_codes spreads a block: its front and back half, each as low and then high nibbles.
    step.values[j % kBlock / 8 * 2 + j % 2][lane * 4 + j % 8 / 2] = digits[j];
    step.bias_sums[lane] += kBias * digits[j];
  }
}

// Four pairs of biased values and digits add up to at most 24,576, which 16 bits hold.
HWY_INLINE void add_step_to_planes(PackedRow a, std::span<const DecodedVector> planes, std::int64_t step, I64* sums,
                                   I32& nans) {
  Codes biased = load_codes(a.values);
#pragma GCC unroll 4
  for (U8& quarter : biased.quarters) quarter = look_up(kBiasedUnitsOfCode, quarter);
  const I32 sfa = load_scales(a.scales, nans);
  for (const DecodedVector& plane : planes) {
    const DecodedStep& b = reinterpret_cast<const DecodedStep*>(plane.storage.data())[step];
    I16 pairs = hn::Zero(kI16);
#pragma GCC unroll 4
    for (int q = 0; q < kQuarters; ++q)
      pairs = hn::Add(pairs, multiply_pairs(biased.quarters[q], hn::Load(kI8, b.values[q])));
    const I32 dots = hn::Sub(add_pairs(pairs), hn::Load(kI32, b.bias_sums));
    *sums = hn::Add(*sums, hn::Add(hn::MulEven(dots, sfa), multiply_odd(dots, sfa)));
    ++sums;
  }
}

bool sum_planes(PackedRow a, std::span<const DecodedVector> planes, std::int64_t* sums) {
  const Shape& shape = planes.front().shape;
  I64 lanes[kMaxPlanes];
  for (std::size_t p = 0; p < planes.size(); ++p) lanes[p] = hn::Zero(kI64);
  I32 nans = hn::Zero(kI32);
  const std::int64_t whole_steps = kNvfp4.row_bytes(shape.k) / kStepBytes;
  for (std::int64_t s = 0; s < whole_steps; ++s) {
    prefetch_ahead(a, s);
    add_step_to_planes({a.values + s * kStepBytes, a.scales + s * kStepBlocks}, planes, s, lanes, nans);
  }
  if (kNvfp4.row_bytes(shape.k) % kStepBytes != 0) {
    PaddedStep tail;
    tail.fill(a, shape, whole_steps);
    add_step_to_planes({tail.values, tail.scales}, planes, whole_steps, lanes, nans);
  }
  for (std::size_t p = 0; p < planes.size(); ++p) sums[p] = hn::GetLane(hn::SumOfLanes(kI64, lanes[p]));
  return !any_set(nans);
}

#endif

void get_kernels(RowKernels* kernels) {
  *kernels = {HWY_TARGET, decode_vector, multiply_row<false>, multiply_row<true>, decode_plane, sum_planes};
}

}  // namespace
}  // namespace fp4check::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fp4check {

HWY_EXPORT(get_kernels);

RowKernels best_row_kernels() {
  RowKernels kernels{};
  HWY_DYNAMIC_DISPATCH(get_kernels)(&kernels);
  return kernels;
}

std::vector<std::int64_t> row_kernel_targets() {
  std::vector<std::int64_t> targets;
  for (std::int64_t left = hwy::SupportedTargets() & HWY_TARGETS; left != 0; left &= left - 1) {
    targets.push_back(left & -left);
  }
  return targets;
}

}  // namespace fp4check
#endif
