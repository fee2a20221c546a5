#include "ptx/emulator/instructions/tensor_sums.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace fp4check::ptx::emulator::tensor {
namespace {

// The terms of one step, besides the accumulator.
struct Step {
  Tile<S32> largest;   // Of their exponents, and the accumulator's.
  Tile<double> units;  // Their sum, in units of the last bit that is kept.
  Tile<float> plain;   // A sum of their significands, which tells of infinities and NaNs.
};

template <typename Vector, typename Number>
Vector& row_of(Tile<Number>& tile, int row) {
  return reinterpret_cast<Vector*>(tile.data())[row];
}

[[gnu::always_inline]] inline double power_of_two(S32 exponent) {
  return std::bit_cast<double>(static_cast<U64>(exponent + 1023) << 52);
}

// What is shifted further down is cut off anyway, and subnormals would be slow.
constexpr S32 kLeastShift = -64;

void start_step(const Tile<float>& sums, const Model& model, Step& step) {
  const S32 least_normal = model.sums_in_half ? -14 : -126;
  const S32 of_zero = model.least_exponent;
#pragma omp simd
  for (int i = 0; i < kOutputs; ++i) {
    const S32 magnitude = std::bit_cast<S32>(sums[i]) & 0x7FFFFFFF;
    const S32 exponent = (magnitude >> 23) - 127;
    const S32 normal = exponent < least_normal ? least_normal : exponent;
    step.largest[i] = magnitude == 0 ? of_zero : normal;
  }
}

[[gnu::always_inline]] inline float nearest_half(double exact) {
  const auto binade = std::bit_cast<double>(std::bit_cast<U64>(exact) & U64{0x7FF} << 52);
  const double shifter = (binade < 0x1p-14 ? 0x1p-14 : binade) * 0x1.8p42;
  const double rounded = exact + shifter - shifter;
  return static_cast<float>(std::abs(rounded) > 65504 ? rounded * 0x1p200 : rounded);
}

// Keeps the bits of the mask, and of a subnormal those that a float has.
[[gnu::always_inline]] inline float cut_to_float(double exact, U64 mask) {
  const auto cut = std::bit_cast<double>(std::bit_cast<U64>(exact) & mask);
  return static_cast<float>(std::trunc(cut * 0x1p149) * 0x1p-149);
}

[[gnu::always_inline]] inline float with_canonical_nan(float sum) {
  return std::isnan(sum) ? std::bit_cast<float>(0x7FFFFFFF) : sum;
}

template <typename Round>
[[gnu::always_inline]] inline void round_sums(const Step& step, int kept_bits, Tile<float>& sums, const Round& round) {
#pragma omp simd
  for (int i = 0; i < kOutputs; ++i) {
    const S32 unit = step.largest[i] - kept_bits;
    const double exact = (step.units[i] + std::trunc(sums[i] * power_of_two(-unit))) * power_of_two(unit);
    const float special = step.plain[i] + sums[i];
    const float sum = std::abs(special) <= std::numeric_limits<float>::max() ? round(exact) + 0.0F : special;
    sums[i] = with_canonical_nan(sum);
  }
}

void end_step(const Step& step, const Model& model, Tile<float>& sums) {
  if (model.sums_in_half) return round_sums(step, model.kept_bits, sums, [](double x) { return nearest_half(x); });
  const U64 mask = ~U64{0} << (52 - model.result_bits);
  round_sums(step, model.kept_bits, sums, [mask](double x) { return cut_to_float(x, mask); });
}

void find_largest(const Panel& a, const Panel& b, int first, int end, Ints* largest) {
  std::array<Ints, 8> rows;
  std::memcpy(&rows, largest, sizeof rows);
  for (int k = first; k < end; ++k) {
#pragma GCC unroll 8
    for (int g = 0; g < 8; ++g) {
      const Ints exponents = b.at[k].exponents + reinterpret_cast<const S32*>(&a.at[k].exponents)[g];
      rows[g] = rows[g] > exponents ? rows[g] : exponents;
    }
  }
  std::memcpy(largest, &rows, sizeof rows);
}

// A product is below 2^27 units, so a word holds the sum of 16.
void add_cut_products(const Factors& factors, int first, int end, int kept_bits, Step& step) {
  Tile<S32> units;
  for (int row = 0; row < kRows; ++row) {
    const Panel& a = factors.a[row / 8];
    const Ints bias = 127 + kept_bits - row_of<Ints>(step.largest, row);
    const Ints least = Ints{} + (127 + kLeastShift);
    Words sum{};
    Floats plain = row_of<Floats>(step.plain, row);
#pragma GCC unroll 4
    for (int k = first; k < end; ++k) {
      const Numbers& b = factors.b.at[k];
      const Floats products = b.significands * a.at[k].significands[row % 8];
      const Ints fields = b.exponents + a.at[k].exponents[row % 8] + bias;
      const auto shifts = std::bit_cast<Floats>((fields > least ? fields : least) << 23);
      sum += std::bit_cast<Words>(__builtin_convertvector(products * shifts, Ints));
      plain += products;
    }
    row_of<Words>(units, row) = sum;
    row_of<Floats>(step.plain, row) = plain;
  }
#pragma omp simd
  for (int i = 0; i < kOutputs; ++i) step.units[i] += units[i];
}

// For elements so short that floats hold these sums exactly.
void dot_exactly(const Factors& factors, int first, int end, Tile<float>& dots) {
  for (int half = 0; half < 2; ++half) {
    std::array<Floats, 8> rows{};
    for (int k = first; k < end; ++k) {
      const auto* a = reinterpret_cast<const float*>(&factors.a[half].at[k].significands);
#pragma GCC unroll 8
      for (int g = 0; g < 8; ++g) rows[g] += factors.b.at[k].significands * a[g];
    }
    std::memcpy(&row_of<Floats>(dots, half * 8), &rows, sizeof rows);
  }
}

// What fp16 makes of an FP8 number: the subnormals of E4M3 become normal.
Numbers widened(Numbers numbers) {
  for (int bit = 0; bit < 3; ++bit) {
    const Ints is_small = (numbers.significands > -1) & (numbers.significands < 1) & (numbers.exponents > -14);
    numbers.significands = is_small ? numbers.significands * 2 : numbers.significands;
    numbers.exponents += is_small;
  }
  return numbers;
}

}  // namespace

Model model_of(int architecture, int element_bits, bool sums_in_half) {
  const bool is_before_hopper = architecture < 90;
  Model model{.step = (is_before_hopper ? 128 : 256) / element_bits,
              .kept_bits = is_before_hopper ? 24 : 25,
              .least_exponent = (sums_in_half ? -21 : -133) + (is_before_hopper ? 1 : 0),
              .sums_in_half = sums_in_half};
  if (element_bits == 8 && is_before_hopper) model.kept_bits = model.result_bits = 13;
  return model;
}

void add_products(const Factors& factors, int depth, const Model& model, Tile<float>& sums) {
  for (int first = 0; first < depth; first += model.step) {
    const int end = std::min(depth, first + model.step);
    Step step;
    start_step(sums, model, step);
    for (int half = 0; half < 2; ++half) {
      find_largest(factors.a[half], factors.b, first, end, &row_of<Ints>(step.largest, half * 8));
    }
    step.units.fill(0);
    step.plain.fill(0);
    for (int k = first; k < end; k += 16) add_cut_products(factors, k, std::min(end, k + 16), model.kept_bits, step);
    end_step(step, model, sums);
  }
}

void add_widened_products(const Factors& factors, int depth, bool sums_in_half, Tile<float>& sums) {
  Factors halves;
  for (int k = 0; k < depth; ++k) {
    const int place = k / 2 % 2 * (depth / 2) + k / 4 * 2 + k % 2;
    for (int half = 0; half < 2; ++half) halves.a[half].at[place] = widened(factors.a[half].at[k]);
    halves.b.at[place] = widened(factors.b.at[k]);
  }
  Model model = model_of(90, 16, sums_in_half);
  model.step = depth / 2;
  Tile<float> dots{};
  add_products(halves, depth, model, dots);
  for (int i = 0; i < kOutputs; ++i) {
    float sum = sums[i] + dots[i];
    if (sums_in_half && std::isfinite(sum)) sum = nearest_half(double{sums[i]} + dots[i]);
    sums[i] = with_canonical_nan(sum);
  }
}

void add_scaled_groups(const Factors& factors, Tile<float>& sums) {
  constexpr Model kModel{.step = kMostDepth, .kept_bits = 35, .least_exponent = -139};
  Step step;
  start_step(sums, kModel, step);
  std::array<Tile<float>, kGroups> terms;
  std::array<Tile<S32>, kGroups> exponents;
  for (int group = 0; group < kGroups; ++group) {
    dot_exactly(factors, group * kGroupDepth, (group + 1) * kGroupDepth, terms[group]);
    const Numbers& of_b = factors.b.scales[group];
    for (int row = 0; row < kRows; ++row) {
      const Panel& a = factors.a[row / 8];
      row_of<Floats>(terms[group], row) *= of_b.significands * a.scales[group].significands[row % 8];
      const Ints own = (factors.b.nonzero[group] & a.nonzero[group][row % 8]) != 0
                           ? of_b.exponents + a.scales[group].exponents[row % 8]
                           : Ints{} + kExponentOfZero;
      row_of<Ints>(exponents[group], row) = own;
      Ints& largest = row_of<Ints>(step.largest, row);
      largest = largest > own ? largest : own;
    }
  }
  step.units.fill(0);
  step.plain.fill(0);
  for (int group = 0; group < kGroups; ++group) {
#pragma omp simd
    for (int i = 0; i < kOutputs; ++i) {
      const S32 shift = exponents[group][i] - step.largest[i] + kModel.kept_bits;
      const auto factor = std::bit_cast<float>(((shift < kLeastShift ? kLeastShift : shift) + 127) << 23);
      step.units[i] += std::trunc(terms[group][i] * factor);
      step.plain[i] += terms[group][i];
    }
  }
  end_step(step, kModel, sums);
}

void add_integers(const Factors& factors, int depth, bool saturates, Tile<S32>& sums) {
  Tile<float> dots;
  dot_exactly(factors, 0, depth, dots);
  const S32 checked = saturates ? -1 : 0;
#pragma omp simd
  for (int i = 0; i < kOutputs; ++i) {
    const auto dot = static_cast<S32>(dots[i]);
    const auto wrapped = static_cast<S32>(static_cast<U32>(sums[i]) + static_cast<U32>(dot));
    const bool overflows = ((sums[i] ^ wrapped) & (dot ^ wrapped) & checked) < 0;
    sums[i] = overflows ? (dot >> 31) ^ std::numeric_limits<S32>::max() : wrapped;
  }
}

}  // namespace fp4check::ptx::emulator::tensor
