#include "properties/cases/values/draft.hpp"

namespace fp4check::values {

Code CodeSet::draw(Rng& rng) const {
  const int magnitude = rng.between(zeros ? 0 : 1, largest);
  // A branch on a coin would be mispredicted half the time.
  return magnitude | (signs ? static_cast<int>(rng.one_in(2)) * type.sign_bit() : 0);
}

void CodeSet::fill(CodeMatrix& matrix, Rng& rng) const {
  draw_any_codes(matrix, rng);
  if (std::cmp_equal(largest, type.nan()) && zeros && signs) return;
  const int first = zeros ? 0 : 1;
  map_codes(matrix, [&](Code code) {
    const Code magnitude = first + type.magnitude(code) % (largest + 1 - first);
    return signs && type.is_negative(code) ? type.negated(magnitude) : magnitude;
  });
}

double CodeSet::term_units() const {
  double total = 0;
  for (int code = 1; code <= largest; ++code) total += type.units(code);
  const double mean = total / (largest + (zeros ? 1 : 0));
  return mean * mean;
}

void draw_any_codes(CodeMatrix& matrix, Rng& rng) { rng.fill(matrix.bytes); }

void draw_signs(CodeMatrix& matrix, Rng& rng) {
  const std::uint8_t signs = repeated(*matrix.type, matrix.type->sign_bit());
  for (std::uint8_t& byte : matrix.bytes) byte |= rng.next() & signs;
}

namespace {

// How the bits that a row's values leave of the accumulator are spent on its scales.
struct ScaleBits {
  int a_mantissas = 0, b_mantissas = 0;  // Masks of the mantissas that may be drawn.
  int jitter = 0;                        // A mask of the exponents by which products may differ.
};

ScaleBits spend_on_scales(double spare_bits, const ElementType& type, Rng& rng) {
  const double bits_of_a_mantissa = type.mantissa_bits() + 0.6;  // Its significand is half again on average.
  const bool a_first = rng.one_in(2);
  const int mantissas = std::clamp(static_cast<int>((spare_bits - 0.6) / bits_of_a_mantissa), 0, 2);
  spare_bits -= mantissas * bits_of_a_mantissa;
  return {mantissas > (a_first ? 0 : 1) ? type.largest_mantissa() : 0,
          mantissas > (a_first ? 1 : 0) ? type.largest_mantissa() : 0, spare_bits > 2 ? 3 : (spare_bits > 0.5 ? 1 : 0)};
}

}  // namespace

void fill_balanced_scales(Draft& draft, double row_units) {
  constexpr int kFp16Exponent = 15;
  const ElementType& type = draft.scale_type();
  Rng& rng = draft.rng;
  const double used_bits = std::log2(std::max(row_units, 1.0) * 1.25);
  const ScaleBits bits = spend_on_scales(draft.precision() - used_bits, type, rng);

  // The exponent of a product, and the range of sfb's that leaves sfa's normal and inside the contract.
  const int top = std::ilogb(type.decode(draft.largest_scale()));
  const int fitting = kFp16Exponent - static_cast<int>(std::ceil(used_bits)) - bits.jitter;
  const int product =
      std::max(-10, std::min({fitting, 4, 2 * top - bits.jitter}) - (rng.one_in(3) ? rng.between(0, 8) : 0));
  const int least = std::max(type.least_normal_exponent(), product + bits.jitter - top);
  const int most = std::max(least, std::min(top, product - 2 - type.least_normal_exponent()));

  CodeMatrix& sfa = draft.problem.a.scales;
  CodeMatrix& sfb = draft.problem.b.scales;
  std::vector<int> exponents(sfb.places());
  for (std::int64_t s = 0; s < sfb.places(); ++s) {
    exponents[s] = rng.between(least, most);
    sfb.codes(0, 0).set(s, type.power_of_two(exponents[s], static_cast<int>(rng.next() & bits.b_mantissas)));
  }
  draw_any_codes(sfa, rng);  // Each then serves as the dice for its own place.
  draft.for_each_row([&, bits](std::int64_t i, std::int64_t n) {
    const int row_product = product - rng.between(0, 2);
    const CodeRow row = sfa.codes(i, n);
    const std::span<const int> of_b(&exponents[n * sfa.length], sfa.length);
    for (std::int64_t s = 0; s < std::ssize(of_b); ++s)
      row.set(s, type.power_of_two(row_product - of_b[s] + static_cast<int>(row[s] >> 3 & bits.jitter),
                                   row[s] & bits.a_mantissas));
  });
}

Code largest_partner(const Draft& draft, Code scale, double largest_product) {
  const ElementType& type = draft.scale_type();
  const auto partner = static_cast<float>(largest_product / type.decode(std::max(scale, type.least_positive())));
  return std::min(draft.largest_scale(), type.encode(partner));
}

void fill_free_scales(Draft& draft, double largest_product) {
  constexpr int kStep = 53;  // Prime to every likely count, so a long row holds every scale.
  CodeMatrix& sfa = draft.problem.a.scales;
  CodeMatrix& sfb = draft.problem.b.scales;
  const Code largest = draft.largest_scale();
  std::int64_t turn = draft.rng.below(largest);
  std::vector<Code> partners(sfb.places());
  for (std::int64_t s = 0; s < sfb.places(); ++s, turn += kStep) {
    const auto scale = static_cast<Code>(1 + turn % largest);
    sfb.codes(0, 0).set(s, scale);
    partners[s] = largest_partner(draft, scale, largest_product);
  }
  draw_any_codes(sfa, draft.rng);
  const int bits = sfa.type->bits();
  draft.for_each_row([&, bits](std::int64_t i, std::int64_t n) {
    const CodeRow row = sfa.codes(i, n);
    const std::span<const Code> limits(&partners[n * sfa.length], sfa.length);
    for (std::int64_t s = 0; s < std::ssize(limits); ++s) row.set(s, 1 + (row[s] * limits[s] >> bits));
  });
}

std::int64_t draw_column(std::int64_t k, Rng& rng) {
  const std::int64_t tile = std::int64_t{1} << rng.between(4, 11);
  switch (rng.below(8)) {
    case 0: return k - 1;
    case 1: return k - 1 - rng.below(std::min(k, tile));
    case 2: return std::clamp<std::int64_t>(rng.below(k / tile + 1) * tile - rng.below(2), 0, k - 1);
    default: return rng.below(k);
  }
}

void set_somewhere(const CodeRow& row, std::int64_t k, const CodeSet& codes, Rng& rng) {
  const Code code = codes.draw(rng);
  row.set(draw_column(k, rng), code);
}

}  // namespace fp4check::values
