#include "reference/bounds/seal.hpp"

#include <bit>
#include <cstring>

namespace fp4check {
namespace {

// Eight bytes of a row, the first code in the lowest bits.
using Word = std::uint64_t;

constexpr Word kEachByte = 0x0101010101010101U;
constexpr Word kContestBits = 3 * kEachByte;
constexpr std::uint64_t kOddStep = 0x9E3779B97F4A7C15U;

std::uint64_t absorb(std::uint64_t hash, Word word, std::uint8_t scale) {
  return (std::rotl(hash, 29) ^ word) * kOddStep + scale + 1;
}

// SplitMix64's output function, as a stream of bits that follows from a key.
std::uint64_t next_bits(std::uint64_t& state) {
  std::uint64_t bits = state += kOddStep;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31);
}

// The rows of an operand as words, none of which reaches into two blocks.
class Words {
 public:
  explicit Words(const Operand& operand)
      : row_bytes_(operand.values.row_bytes),
        row_bits_(operand.values.length * operand.format->value.bits()),
        block_bytes_(operand.format->has_scales ? operand.format->block_bytes() : 0),
        signs_(repeated(operand.format->value, operand.format->value.sign_bit()) * kEachByte) {}

  std::int64_t count() const { return ceil_div(row_bytes_, sizeof(Word)); }
  // The bits that lie before K.
  Word in_use(std::int64_t w) const {
    return row_bits_ - 64 * w >= 64 ? ~Word{0} : (Word{1} << (row_bits_ - 64 * w)) - 1;
  }
  std::uint8_t scale(const std::uint8_t* scales, std::int64_t w) const {
    return block_bytes_ == 0 ? 0 : scales[8 * w / block_bytes_];
  }

  Word load(const std::uint8_t* row, std::int64_t w) const {
    Word word = 0;
    copy(&word, row + 8 * w, w);
    return word & in_use(w);
  }
  void store(std::uint8_t* row, std::int64_t w, Word word) const { copy(row + 8 * w, &word, w); }

  Word drawn_bits(Seal seal, Word word) const {
    if (seal == Seal::kContestValues) return ~Word{0};
    // Adding the largest magnitude to another carries into its sign unless that is zero.
    const Word signs_of_non_zeros = ((word & ~signs_) + ~signs_) & signs_;
    return seal == Seal::kSigns ? signs_of_non_zeros : signs_of_non_zeros ^ signs_;
  }
  // kSigns leaves the zeros' signs out of its key, so that kZeroSigns can be put on top of it.
  Word key_bits(Seal seal, Word word) const { return word & ~(seal == Seal::kSigns ? signs_ : drawn_bits(seal, word)); }
  Word draw(Seal seal, std::uint64_t& state) const {
    return next_bits(state) & (seal == Seal::kContestValues ? kContestBits : signs_);
  }

 private:
  void copy(void* to, const void* from, std::int64_t w) const {
    if (8 * (w + 1) <= row_bytes_) {  // A fixed size compiles to one move.
      std::memcpy(to, from, sizeof(Word));
    } else {
      std::memcpy(to, from, row_bytes_ - 8 * w);
    }
  }

  std::int64_t row_bytes_, row_bits_, block_bytes_;
  Word signs_;
};

}  // namespace

Sealer::Sealer(const Problem& problem, std::int64_t batch) : problem_(problem), batch_(batch) {
  const Words words(problem.b);
  for (std::int64_t token = 0; token < problem.shape.n; ++token) {
    for (std::int64_t w = 0; w < words.count(); ++w)
      vector_hash_ = absorb(vector_hash_, words.load(problem.b.values.row(token, batch), w),
                            words.scale(problem.b.scales.row(token, batch), w));
  }
}

void Sealer::rekey(Seal seal, RowRange rows, std::int64_t row, std::uint64_t& state) const {
  if (row > rows.first + 1) return;
  // The first row has a key of its own, so that most problems show after one row that they have no seal.
  const std::int64_t end = rows.first + (row == rows.first ? 1 : rows.count);
  const Words words(problem_.a);
  std::uint64_t hash = absorb(vector_hash_, rows.count, static_cast<std::uint8_t>(seal));
  for (std::int64_t i = rows.first; i < end; ++i) {
    const std::uint8_t* values = problem_.a.values.row(i, batch_);
    const std::uint8_t* scales = problem_.a.scales.row(i, batch_);
    for (std::int64_t w = 0; w < words.count(); ++w)
      hash = absorb(hash, words.key_bits(seal, words.load(values, w)), words.scale(scales, w));
  }
  state = next_bits(hash);
}

void Sealer::seal(Seal seal, RowRange rows, CodeMatrix& a) const {
  const Words words(problem_.a);
  std::uint64_t state = 0;
  for (std::int64_t i = rows.first; i < rows.first + rows.count; ++i) {
    rekey(seal, rows, i, state);
    std::uint8_t* values = a.row(i, batch_);
    for (std::int64_t w = 0; w < words.count(); ++w) {
      const Word word = words.load(values, w);
      const Word drawn = words.drawn_bits(seal, word) & words.in_use(w);
      words.store(values, w, (word & ~drawn) | (words.draw(seal, state) & drawn));
    }
  }
}

bool Sealer::is_sealed(Seal seal, RowRange rows) const {
  constexpr int kLeastDrawnBits = 64;
  const Words words(problem_.a);
  std::uint64_t state = 0;
  int matched = 0;
  for (std::int64_t i = rows.first; i < rows.first + rows.count; ++i) {
    rekey(seal, rows, i, state);
    const std::uint8_t* values = problem_.a.values.row(i, batch_);
    for (std::int64_t w = 0; w < words.count(); ++w) {
      const Word word = words.load(values, w);
      const Word drawn = words.drawn_bits(seal, word) & words.in_use(w);
      if (((word ^ words.draw(seal, state)) & drawn) != 0) return false;
      if (matched < kLeastDrawnBits)
        matched += std::popcount(seal == Seal::kContestValues ? drawn & kContestBits : drawn);
    }
  }
  return matched >= kLeastDrawnBits;
}

}  // namespace fp4check
