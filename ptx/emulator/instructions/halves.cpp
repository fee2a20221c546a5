// The operations on f16 and bf16 that GEMV kernels spend their time in, for a whole row at once.
#ifdef __F16C__
#include <immintrin.h>
#endif

#include "ptx/emulator/instructions/numbers.hpp"

namespace fp4check::ptx::emulator {
namespace {

constexpr int kHalves = 2 * kLanes;

template <int kCount>
struct alignas(64) Floats : std::array<float, kCount> {};

template <int kCount>
[[gnu::always_inline]] inline Floats<kCount> widen(const U16* halves) {
  Floats<kCount> floats;
#ifdef __F16C__
  for (int i = 0; i < kCount; i += 8) {
    _mm256_store_ps(&floats[i], _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(halves + i))));
  }
#else
  for (int i = 0; i < kCount; ++i) floats[i] = static_cast<float>(decode(halves[i], kF16));
#endif
  return floats;
}

// A NaN must be the canonical one.
template <int kCount>
[[gnu::always_inline]] inline void narrow(const U32* floats, U16* halves) {
#ifdef __F16C__
  for (int i = 0; i < kCount; i += 8) {
    const __m256 eight = _mm256_loadu_ps(reinterpret_cast<const float*>(floats + i));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(halves + i), _mm256_cvtps_ph(eight, _MM_FROUND_TO_NEAREST_INT));
  }
#else
  for (int i = 0; i < kCount; ++i) halves[i] = encode(std::bit_cast<float>(floats[i]), kF16, Rounding::kNearestEven);
#endif
}

// What `sum`, the rounded a + b, lacks. NaN if it is not finite.
template <typename Number>
[[gnu::always_inline]] inline Number error_of(Number a, Number b, Number sum) {
  const Number from_b = sum - a;
  return (a - (sum - from_b)) + (b - from_b);
}

// The neighbour of the true value whose last bit is odd. A second rounding to fewer bits is then as good as the first.
[[gnu::always_inline]] inline U32 rounded_to_odd(float sum, bool is_low, bool is_high) {
  const U32 bits = stored(sum);
  const U32 is_too_far = static_cast<S32>(bits) < 0 ? is_low : is_high;
  return (bits - is_too_far) | static_cast<U32>(is_low) | static_cast<U32>(is_high);
}

void fuse_f16(const Op& op, Warp& warp, void* result) {
  const auto a = widen<kHalves>(warp.row<U16>(op.slots[1]));
  const auto b = widen<kHalves>(warp.row<U16>(op.slots[2]));
  const auto c = widen<kHalves>(warp.row<U16>(op.slots[3]));
  alignas(64) std::array<U32, kHalves> sums;
#pragma omp simd
  for (int i = 0; i < kHalves; ++i) {
    const float product = a[i] * b[i];  // Exact.
    const float sum = product + c[i];
    const float error = error_of(product, c[i], sum);
    sums[i] = rounded_to_odd(sum, error > 0, error < 0);
  }
  narrow<kHalves>(sums.data(), static_cast<U16*>(result));
}

void fuse_bf16(const Op& op, Warp& warp, void* result) {
  const U16* a = warp.row<U16>(op.slots[1]);
  const U16* b = warp.row<U16>(op.slots[2]);
  const U16* c = warp.row<U16>(op.slots[3]);
  const auto value_of = [](U16 bits) { return double{std::bit_cast<float>(U32{bits} << 16)}; };
#pragma omp simd
  for (int i = 0; i < kHalves; ++i) {
    const double product = value_of(a[i]) * value_of(b[i]);  // Exact.
    const double sum = product + value_of(c[i]);
    const auto nearest = static_cast<float>(sum);
    const double error = (sum - nearest) + error_of(product, value_of(c[i]), sum);
    static_cast<U16*>(result)[i] = nearest_bf16(rounded_to_odd(nearest, error > 0, error < 0));
  }
}

void from_f16(const Op& op, Warp& warp, void* result) {
  const U32* words = warp.row<U32>(op.slots[1]);
  alignas(64) std::array<U16, kLanes> halves;
#pragma omp simd
  for (int lane = 0; lane < kLanes; ++lane) halves[lane] = static_cast<U16>(words[lane]);
  const auto floats = widen<kLanes>(halves.data());
#pragma omp simd
  for (int lane = 0; lane < kLanes; ++lane) static_cast<U32*>(result)[lane] = stored(floats[lane]);
}

void to_f16(const Op& op, Warp& warp, void* result) {
  const float* numbers = warp.row<float>(op.slots[1]);
  Row floats;
#pragma omp simd
  for (int lane = 0; lane < kLanes; ++lane) floats.words[lane] = stored(numbers[lane]);
  alignas(64) std::array<U16, kLanes> halves;
  narrow<kLanes>(floats.words.data(), halves.data());
#pragma omp simd
  for (int lane = 0; lane < kLanes; ++lane) static_cast<U32*>(result)[lane] = halves[lane];
}

}  // namespace

Value fused_halves(Decoding& d, FloatFormat format, Value a, Value b, Value c) {
  return d.compute(format == kF16 ? fuse_f16 : fuse_bf16, false, {a, b, c});
}

Value half_to_float(Decoding& d, Value half) { return d.compute(from_f16, false, {half}); }
Value float_to_half(Decoding& d, Value number) { return {d.compute(to_f16, false, {number}).slot, 16}; }

}  // namespace fp4check::ptx::emulator
