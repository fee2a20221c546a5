#include "properties/cases/values/carry_over.hpp"

namespace fp4check::values {
namespace {

constexpr Format kLongSketch{"sketch", kE2m1, kE4m3, mx::kBlockSize, nullptr, nullptr};

// Leaves a scale as it is where that would not be exact.
Code halved(Code scale, int times) {
  const auto lowering = static_cast<Code>(times * kE4m3.codes_per_octave());
  return kE4m3.is_nan(scale) || kE4m3.magnitude(scale) < kE4m3.least_normal() + lowering ? scale : scale - lowering;
}

void vary_token(Draft& draft, Carry carry, Operand& b, std::int64_t token, std::int64_t batch) {
  Rng& rng = draft.rng;
  const std::span bytes(b.values.row(token, batch), b.values.row_bytes);
  const Code signs = repeated(kE2m1, kE2m1.sign_bit());
  const std::uint64_t all_signs = rng.one_in(2) ? signs : 0;
  for (std::uint8_t& byte : bytes) byte ^= carry == Carry::kEchoed ? all_signs : rng.next() & signs;
  if (draft.recipe.pattern == Pattern::kZeros && rng.one_in(6)) std::ranges::fill(bytes, 0);

  const CodeRow scales = b.scales.codes(token, batch);
  const int halvings = rng.between(0, draft.is_narrow() ? 1 : 3);
  const bool varies_blocks = carry == Carry::kVaried && !draft.is_narrow();  // That takes a bit of the sum.
  const bool keeps_nans = rng.one_in(2);
  for (std::int64_t s = 0; s < b.scales.length; ++s) {
    const Code scale = kE4m3.is_nan(scales[s]) && !keeps_nans ? kE4m3.one() : scales[s];
    scales.set(s, halved(scale, halvings + (varies_blocks ? rng.between(0, 1) : 0)));
  }
}

void add_tokens(Draft& draft, Carry carry, std::int64_t tokens) {
  Problem& problem = draft.problem;
  problem.shape.n = tokens;
  const Operand first = std::exchange(problem.b, Operand(*problem.b.format, tokens, problem.shape.k, problem.shape.l));
  for (std::int64_t batch = 0; batch < problem.shape.l; ++batch) {
    const std::int64_t unchanged = draft.rng.below(tokens);  // It keeps the pattern's extremes.
    for (std::int64_t token = 0; token < tokens; ++token) {
      std::copy_n(first.values.row(0, batch), first.values.row_bytes, problem.b.values.row(token, batch));
      std::copy_n(first.scales.row(0, batch), first.scales.row_bytes, problem.b.scales.row(token, batch));
      if (token != unchanged) vary_token(draft, carry, problem.b, token, batch);
    }
  }
}

// For each block, a power of two that moves from a to b. It spreads the operands over their types and changes no term.
std::vector<int> draw_shifts(Draft& draft, const Formats& formats) {
  constexpr std::int64_t kMostTermsForWideRows = 1 << 20;  // The reference takes longer over those.
  std::vector<int> shifts(draft.problem.blocks());
  if (formats.a == &kNvfp4 || formats.b == &kNvfp4 || draft.is_narrow() || !draft.rng.one_in(3)) return shifts;
  // A sketch's elements lie between 2^-10 and 2^12, and a token's may be four octaves lower.
  constexpr int kBelow = 14, kAbove = 12, kFurthest = 50;
  const ExponentRange a = draft.contract.scale_exponents;
  const ExponentRange b =
      formats.b->has_scales ? a : ExponentRange{formats.b->value.least_exponent(), formats.b->value.largest_exponent()};
  const int least = std::min(0, std::max({kAbove - a.most, b.least + kBelow, -kFurthest}));
  const int most = std::max(0, std::min({-kBelow - a.least, b.most - kAbove, kFurthest}));
  std::ranges::fill(shifts, draft.rng.between(least, most));
  if (draft.shape().terms() <= kMostTermsForWideRows && draft.rng.one_in(2))
    std::ranges::generate(shifts, [&] { return draft.rng.between(least, most); });
  return shifts;
}

class Converter {
 public:
  Converter(Draft& draft, Carry carry, std::span<const int> shifts)
      : draft_(draft), rng_(draft.rng), carry_(carry), shifts_(shifts) {
    // Beyond this the bound would hide a lost term.
    constexpr std::int64_t kLongestBoundedRow = 2048;
    const bool has_single_terms = contains(std::array{Pattern::kOneHot, Pattern::kOneHotVector}, draft.recipe.pattern);
    const bool has_room = !draft.is_narrow() && draft.shape().k <= kLongestBoundedRow;
    adds_bits_ = carry == Carry::kVaried && (has_single_terms || has_room) && rng_.one_in(2);
  }

  // `direction` is 1 for b and -1 for a.
  Operand convert(Operand sketch, const Format& format, int direction) {
    if (sketch.format == &format) return sketch;
    const CodeMatrix& from = sketch.values;
    Operand result(format, from.rows, from.length, from.batches);
    const bool keeps_values = &format.value == &kE2m1;
    if (keeps_values) result.values = from;
    for (std::int64_t i = 0; i < from.rows * from.batches; ++i) {
      for (std::int64_t s = 0; s < sketch.scales.length; ++s) {
        const Block block{i,
                          s,
                          s * sketch.format->block_size,
                          std::min(from.length, (s + 1) * sketch.format->block_size),
                          sketch.scales.codes(i, 0)[s],
                          direction * shifts_[s]};
        if (&format == &kNvfp4) {
          split_scale(block, result);
        } else if (format.has_scales) {
          to_mx(block, from, result);
        } else {
          const double scale = kE4m3.is_nan(block.scale) ? 1 : kE4m3.decode(block.scale);
          widen_values(block, from, scale * two_to(block.shift), result.values);
        }
      }
    }
    return result;
  }

 private:
  struct Block {
    std::int64_t row, index, first, last;  // The row is counted on through the batches.
    Code scale;
    int shift;
  };

  void split_scale(const Block& block, Operand& result) {
    const CodeRow scales = result.scales.codes(block.row, 0);
    scales.set(2 * block.index, block.scale);
    const bool may_differ = carry_ == Carry::kVaried && !draft_.is_narrow();
    if (2 * block.index + 1 < result.scales.length)
      scales.set(2 * block.index + 1, halved(block.scale, may_differ ? rng_.between(0, 1) : 0));
  }

  // The scale loses its mantissa. E8M0 has no zero, so that goes into the values.
  void to_mx(const Block& block, const CodeMatrix& from, Operand& result) {
    const double scale = kE4m3.decode(block.scale);
    int exponent = block.shift + (scale > 0 ? exponent_of(scale) : 0);
    if (&result.format->value != &kE2m1 && scale != 0) {
      const int in_values = draft_.is_narrow() ? rng_.between(-1, 1) : rng_.between(-8, 6);
      widen_values(block, from, two_to(in_values), result.values);
      exponent -= in_values;
    }
    if (scale == 0) result.values.codes(block.row, 0).fill(block.first, block.last, 0);
    result.scales.codes(block.row, 0).set(block.index, std::isnan(scale) ? kE8m0.nan() : kE8m0.power_of_two(exponent));
  }

  void widen_values(const Block& block, const CodeMatrix& from, double factor, CodeMatrix& to) {
    const ElementType& type = *to.type;
    if (factor != table_factor_ || &type != table_type_) {
      table_.fill(kUnknown);
      table_factor_ = factor;
      table_type_ = &type;
    }
    const ConstCodeRow source = from.codes(block.row, 0);
    const CodeRow target = to.codes(block.row, 0);
    for (std::int64_t j = block.first; j < block.last; ++j) {
      if (source[j] == 0) continue;
      Code& known = table_[source[j]];
      if (known == kUnknown) {  // One encoding serves both signs.
        known = type.encode(source.number(j) * factor);
        table_[kE2m1.negated(source[j])] = type.negated(known);
      }
      const bool gets_bits = adds_bits_ && type.magnitude(known) >= type.least_normal();
      const Code code = gets_bits ? known ^ (rng_.next() & type.largest_mantissa() >> 1) : known;
      target.set(j, type.is_nan(code) ? known : code);
    }
  }

  static constexpr Code kUnknown = ~Code{0};

  Draft& draft_;
  Rng& rng_;
  Carry carry_;
  std::span<const int> shifts_;
  bool adds_bits_ = false;
  // What each E2M1 code has become under the last factor.
  std::array<Code, kE2m1.code_count()> table_{};
  double table_factor_ = 0;
  const ElementType* table_type_ = nullptr;
};

}  // namespace

Problem blank_sketch(const Shape& shape, const Formats& formats) {
  const Format* format = formats.block_size() == kNvfp4.block_size ? &kNvfp4 : &kLongSketch;
  return Problem({shape.m, shape.k, shape.l}, {format, format});
}

void carry_over(Draft& draft, Carry carry, std::int64_t tokens, const Formats& formats) {
  if (tokens > 1) add_tokens(draft, carry, tokens);
  Problem& problem = draft.problem;
  if (problem.formats() == formats) return;
  const std::vector<int> shifts = draw_shifts(draft, formats);
  Converter converter(draft, carry, shifts);
  problem.a = converter.convert(std::move(problem.a), *formats.a, -1);
  problem.b = converter.convert(std::move(problem.b), *formats.b, 1);
}

}  // namespace fp4check::values
