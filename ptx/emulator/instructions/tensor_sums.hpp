// The arithmetic of a tensor core on a tile of 16 by 8, as the published models of MMA-Sim describe it.
//
// Products are exact, and the exponent of each is the sum of its operands' exponents. A step finds the largest exponent
// among its nonzero products and the accumulator, cuts each of them off some bits below that, and adds them exactly.
#pragma once

#include <array>

#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator::tensor {

inline constexpr int kRows = 16, kColumns = 8, kOutputs = kRows * kColumns, kMostDepth = 64;
inline constexpr int kGroupDepth = 16, kGroups = kMostDepth / kGroupDepth;

// One for each column, or for each of eight rows.
using Floats = float __attribute__((vector_size(32)));
using Ints = S32 __attribute__((vector_size(32)));
using Words = U32 __attribute__((vector_size(32)));

inline constexpr S32 kExponentOfZero = -4096;  // Below any other, whatever is added to it.

// A subnormal has the least normal exponent. Infinity and NaN are in the significand.
struct Numbers {
  Floats significands;
  Ints exponents;
};

// Eight rows of A, or the columns of B.
struct Panel {
  std::array<Numbers, kMostDepth> at;  // Integers and packed FP4 have their whole values as significands.
  std::array<Numbers, kGroups> scales;
  std::array<Words, kGroups> nonzero;  // For packed FP4, a bit for each element of a group.
};

struct Factors {
  std::array<Panel, 2> a;
  Panel b;
};

template <typename Number>
struct alignas(32) Tile : std::array<Number, kOutputs> {};  // Row after row.

struct Model {
  int step = 16;              // How many products it adds at once.
  int kept_bits = 25;         // Below the largest exponent.
  int least_exponent = -133;  // The largest counts as at least this.
  int result_bits = 23;       // Of the mantissa of an fp32 sum, which is cut toward zero.
  bool sums_in_half = false;  // Then it is rounded to the nearest fp16 instead.
};

[[nodiscard]] Model model_of(int architecture, int element_bits, bool sums_in_half);

void add_products(const Factors& factors, int depth, const Model& model, Tile<float>& sums);
// For FP8 where mma.sync has no unit for it. ptxas widens it for two steps in fp16, which take the lower and the upper
// half of each register. They start from zero, and an ordinary addition joins the accumulator.
void add_widened_products(const Factors& factors, int depth, bool sums_in_half, Tile<float>& sums);
// For packed FP4: each group is summed exactly, and takes the exponent of its two scales.
void add_scaled_groups(const Factors& factors, Tile<float>& sums);
void add_integers(const Factors& factors, int depth, bool saturates, Tile<S32>& sums);

}  // namespace fp4check::ptx::emulator::tensor
