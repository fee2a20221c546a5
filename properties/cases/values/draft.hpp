// A problem that a value pattern is filling in, and the tools that patterns share.
#pragma once

#include <cmath>

#include "properties/cases/rng.hpp"
#include "properties/cases/values/values.hpp"

namespace fp4check::values {

// All values are zero and all scales one at first. Afterwards make_problem lowers the scales that are past the
// contract, and draws alpha unless the pattern has set it.
struct Draft {
  Problem problem;
  const Contract& contract;
  const ValueRecipe& recipe;
  Rng rng;
  bool alpha_is_set = false;

  const Shape& shape() const { return problem.shape; }
  const ElementType& value_type() const { return problem.a.format->value; }
  const ElementType& scale_type() const { return problem.a.format->scale; }
  Code largest_scale() const { return contract.largest_scale(scale_type()); }
  bool is_narrow() const { return precision() <= format_of(OutputType::kF16).precision; }
  bool may_choose_alpha() const { return contract.alpha && !is_narrow() && recipe.alpha != AlphaKind::kOne; }
  void set_alpha(double alpha) {
    problem.alpha = static_cast<float>(alpha);
    alpha_is_set = true;
  }
  // The bits that a row's sum may take and still be exact.
  int precision() const { return contract.rounding().precision(recipe.output); }
  // Calls visit(row, batch) for each row of a.
  template <typename Visit>
  void for_each_row(Visit visit) {
    for (std::int64_t n = 0; n < shape().l; ++n) {
      for (std::int64_t i = 0; i < shape().m; ++i) visit(i, n);
    }
  }
};

// Some of a type's codes, to draw from.
struct CodeSet {
  const ElementType& type;
  bool zeros = true, signs = true;
  int largest = static_cast<int>(type.largest());  // The code of a magnitude.

  Code draw(Rng& rng) const;
  void fill(CodeMatrix& matrix, Rng& rng) const;
  // The mean of |x * y| over two such codes, in units of the least product.
  double term_units() const;
};

inline CodeSet non_zero_values(const Draft& draft) { return {draft.value_type(), false}; }

// Each of the type's codes is as likely as any other, NaN too.
void draw_any_codes(CodeMatrix& matrix, Rng& rng);
// Makes each code negative with a chance of one half.
void draw_signs(CodeMatrix& matrix, Rng& rng);

// Draws scales that differ widely from block to block while their products differ little, so that a scale from the
// wrong place is loud and yet a row of `row_units` (see CodeSet::term_units) stays exact and inside fp16's range.
void fill_balanced_scales(Draft& draft, double row_units);
// The largest scale whose product with `scale` is about `largest_product` or less.
Code largest_partner(const Draft& draft, Code scale, double largest_product);
// Draws any scales whose products stay under `largest_product`.
void fill_free_scales(Draft& draft, double largest_product);

// A column, more often one beside the ends or a tile's edge.
std::int64_t draw_column(std::int64_t k, Rng& rng);
// Puts one of the codes at such a column.
void set_somewhere(const CodeRow& row, std::int64_t k, const CodeSet& codes, Rng& rng);

}  // namespace fp4check::values
