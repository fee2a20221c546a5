// What a sound kernel may lose on an output because of its factors, however harmless its terms are.
#pragma once

#include <vector>

#include "reference/bounds/rounding.hpp"
#include "reference/gemv.hpp"

namespace fp4check {

struct OperandLoss {
  bool may_overflow = false;  // Some product of a term's factors is past the accumulator's range.
  double of_a_term = 0;       // The most that each term may lose, alpha included.
};

class OperandLimits {
 public:
  OperandLimits(const Problem& problem, Accumulator accumulator);

  // Quickest for the tokens of one row in turn.
  OperandLoss loss_of(const Output& output, const RowTerms& terms);

 private:
  // Of a run of values under one scale, or of a whole operand. All are 0 where the values or the scale are.
  struct Extremes {
    double largest = 0, total = 0, finest = 0;  // Of the values: a magnitude, their sum, and their lowest bit.
    double largest_scale = 0, finest_scale = 0;
  };
  // What alignment_exponent goes by, for a run of groups at once.
  struct Exponents {
    static constexpr std::size_t kGroups = 8;
    using Vector = std::int16_t __attribute__((vector_size(2 * kGroups)));
    Vector scale, own, counted;
  };
  // For each group of one row.
  struct RowExtremes {
    std::int64_t row = -1;  // Counted on through the batches.
    std::vector<Extremes> groups;
    std::vector<Exponents> exponents;
  };

  static Extremes extremes_of(const Operand& operand, std::int64_t group_size);
  const std::vector<Extremes>& groups_of(const Operand& operand, std::int64_t i, std::int64_t batch,
                                         RowExtremes& cache) const;
  std::vector<Exponents> exponents_of(const Format& format, const std::vector<Extremes>& groups) const;
  OperandLoss range_loss(const Extremes& a, const Extremes& b) const;
  int alignment_exponent(const Extremes& a, const Extremes& b) const;
  static bool any_alignment_above(const Exponents& a, const Exponents& b, int exponent);
  double alignment_step(const Output& output, const RowTerms& terms);

  const Problem& problem_;
  Accumulator accumulator_;
  std::int64_t group_size_;  // No scale changes within so many columns.
  bool is_in_range_ = true;  // As a whole, so that no output needs a closer look.
  int largest_alignment_ = 0;
  RowExtremes row_;
  std::vector<RowExtremes> tokens_;
};

}  // namespace fp4check
