// The pattern whose sums lie on and beside the output's rounding ties.
#include <numeric>

#include "properties/cases/values/draft.hpp"

namespace fp4check::values {
namespace {

// Makes a row's sum any whole number of the least term: each block holds one hexadecimal digit in its sfa.
class SumWriter {
 public:
  static constexpr int kDigitBits = 4;
  static constexpr int kMostDigits = 10;

  SumWriter(Draft& draft, int digits, int first_digit) : draft_(draft) {
    Problem& problem = draft.problem;
    const ElementType& scale = draft.scale_type();
    std::vector<std::int64_t> blocks(problem.blocks());
    std::iota(blocks.begin(), blocks.end(), 0);
    draft.rng.shuffle(blocks);
    const int scale_range = scale.largest_exponent() - scale.least_exponent();
    for (int d = 0; d < digits; ++d) {
      // The digit's weight goes into sfb as far as it can, then into sfa beside the digit, and last into both values.
      const int weight = kDigitBits * (first_digit + d);
      const int in_sfb = std::min(weight, scale_range);
      const int in_sfa = std::min(weight - in_sfb, scale_range - kDigitBits);
      const Code value =
          draft.value_type().power_of_two(draft.value_type().least_exponent() + (weight - in_sfb - in_sfa) / 2);
      const std::int64_t column =
          std::min(blocks[d] * problem.block_size() + draft.rng.below(problem.block_size()), problem.shape.k - 1);
      places_.push_back({column, blocks[d], in_sfa + scale.least_exponent(), value});
      problem.b.values.set_column(column, value);
      problem.b.scales.set_column(blocks[d], scale.power_of_two(in_sfb + scale.least_exponent()));
    }
  }

  void write(std::int64_t i, std::int64_t n, std::uint64_t sum, bool negative) const {
    Operand& a = draft_.problem.a;
    for (const Place& place : places_) {
      a.values.codes(i, n).set(place.column, negative ? a.format->value.negated(place.value) : place.value);
      a.scales.codes(i, n).set_number(place.block, std::ldexp(sum % (1 << kDigitBits), place.sfa_exponent));
      sum >>= kDigitBits;
    }
  }

 private:
  struct Place {
    std::int64_t column, block;
    int sfa_exponent;
    Code value;
  };

  Draft& draft_;
  std::vector<Place> places_;
};

// A number of `bits` bits that lies halfway between two of `precision` bits.
std::uint64_t draw_tie(int bits, int precision, Rng& rng) {
  const int kept = std::min(bits, precision + 1);
  const std::uint64_t top = std::uint64_t{1} << (kept - 1);
  const std::uint64_t rest = rng.one_in(8) ? top - 1 : rng.next() & (top - 1);  // All ones: the edge of overflow.
  return (top | rest | 1) << (bits - kept);
}

// A tie, or a number that one bit within the accumulator's reach moves off it.
std::uint64_t draw_near_tie(Draft& draft, int most_bits) {
  Rng& rng = draft.rng;
  const int bits = std::max(1, most_bits - (rng.one_in(2) ? 0 : rng.between(0, 12)));
  const std::uint64_t tie =
      draw_tie(bits, std::min(format_of(draft.recipe.output).precision, draft.precision() - 1), rng);
  const int least_bit = std::max(0, bits - draft.precision());
  const int most_bit = std::countr_zero(tie) - 1;
  if (least_bit > most_bit) return tie;
  const std::uint64_t nudge = std::uint64_t{1} << (rng.one_in(2) ? least_bit : rng.between(least_bit, most_bit));
  return rng.pick({tie, tie + nudge, tie - nudge});
}

// Searches for a sum and an alpha whose product misses a tie by less than fp64 can tell. Sets that alpha.
std::uint64_t choose_near_tie_with_alpha(Draft& draft, int bits, int lowest_bit) {
  constexpr int kAlphaBits = 24;
  constexpr int kTries = 1 << 15;
  std::uint64_t best_sum = 0;
  std::uint64_t best_miss = ~std::uint64_t{0};
  for (int t = 0; t < kTries; ++t) {
    const std::uint64_t alpha = draft.rng.next() >> (64 - kAlphaBits) | 1U << (kAlphaBits - 1) | 1U;
    const std::uint64_t tie = draw_tie(bits + kAlphaBits - 1, format_of(draft.recipe.output).precision, draft.rng);
    const std::uint64_t sum = (tie + alpha / 2) / alpha;
    const std::uint64_t miss = std::max(sum * alpha, tie) - std::min(sum * alpha, tie);
    if (miss == 0 || miss >= best_miss || sum >> bits != 0) continue;
    best_miss = miss;
    best_sum = sum;
    const int fraction_bits = -2 * (draft.value_type().least_exponent() + draft.scale_type().least_exponent());
    draft.set_alpha(std::ldexp(static_cast<double>(alpha), fraction_bits - kAlphaBits - bits - lowest_bit));
  }
  return best_sum;
}

}  // namespace

void fill_ties(Draft& draft) {
  constexpr int kDigitsJustPastFp16 = 9;
  Rng& rng = draft.rng;
  const bool with_alpha = draft.contract.accumulate == Accumulator::kExact && draft.may_choose_alpha() &&
                          draft.recipe.alpha == AlphaKind::kAny;
  const bool stays_near_fp16 = !with_alpha && (draft.recipe.output == OutputType::kF16 || draft.is_narrow());
  const int ceiling = stays_near_fp16 ? kDigitsJustPastFp16 : SumWriter::kMostDigits;
  const int digits = static_cast<int>(std::min<std::int64_t>(draft.problem.blocks(), ceiling));
  const int first_digit = rng.one_in(2) ? ceiling - digits : rng.between(0, ceiling - digits);
  const int bits = SumWriter::kDigitBits * digits;

  const SumWriter writer(draft, digits, first_digit);
  const std::uint64_t searched =
      with_alpha ? choose_near_tie_with_alpha(draft, bits, SumWriter::kDigitBits * first_digit) : 0;
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    const std::uint64_t sum = draw_near_tie(draft, bits);
    writer.write(i, n, with_alpha && i % 2 == 0 ? searched : sum, rng.one_in(2));
  });
}

}  // namespace fp4check::values
