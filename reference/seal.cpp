#include "reference/seal.hpp"

#include <bit>
#include <cstring>

namespace fp4check {
namespace {

// The 16 codes of an NVFP4 block, the first in the lowest four bits. Other formats have no seals.
using BlockWord = std::uint64_t;
static_assert(std::endian::native == std::endian::little);

constexpr BlockWord kSignsOfWord = 0x8888888888888888U;
constexpr BlockWord kContestBitsOfWord = 0x0303030303030303U;
constexpr std::uint64_t kOddStep = 0x9E3779B97F4A7C15U;

std::uint64_t absorb(std::uint64_t hash, BlockWord word, std::uint8_t scale) {
  return (std::rotl(hash, 29) ^ word) * kOddStep + scale + 1;
}

// SplitMix64's output function, as a stream of bits that follows from a key.
std::uint64_t next_bits(std::uint64_t& state) {
  std::uint64_t bits = state += kOddStep;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31);
}

// The bits of a block's word that lie before K.
BlockWord bits_in_use(const Shape& shape, std::int64_t block) {
  const std::int64_t codes = shape.k - block * kNvfp4.block_size;
  return codes >= kNvfp4.block_size ? ~BlockWord{0} : (BlockWord{1} << 4 * codes) - 1;
}

BlockWord load_last_word(const std::uint8_t* row, const Shape& shape, std::int64_t block) {
  BlockWord word = 0;
  std::memcpy(&word, row + block * kNvfp4.block_bytes(), kNvfp4.row_bytes(shape.k) - block * kNvfp4.block_bytes());
  return word & bits_in_use(shape, block);
}

inline BlockWord load_word(const std::uint8_t* row, const Shape& shape, std::int64_t block) {
  if ((block + 1) * kNvfp4.block_size > shape.k) return load_last_word(row, shape, block);
  BlockWord word = 0;
  std::memcpy(&word, row + block * kNvfp4.block_bytes(), sizeof word);
  return word;
}

void store_word(std::uint8_t* row, const Shape& shape, std::int64_t block, BlockWord word) {
  const std::int64_t start = block * kNvfp4.block_bytes();
  if (start + kNvfp4.block_bytes() <= kNvfp4.row_bytes(shape.k)) {
    std::memcpy(row + start, &word, sizeof word);
  } else {
    std::memcpy(row + start, &word, kNvfp4.row_bytes(shape.k) - start);
  }
}

BlockWord drawn_bits(Seal seal, BlockWord word) {
  if (seal == Seal::kContestValues) return ~BlockWord{0};
  // Adding 7 to a magnitude carries into its sign unless it is zero.
  const BlockWord signs_of_non_zeros = ((word & ~kSignsOfWord) + ~kSignsOfWord) & kSignsOfWord;
  return seal == Seal::kSigns ? signs_of_non_zeros : signs_of_non_zeros ^ kSignsOfWord;
}

// kSigns leaves the zeros' signs out of its key, so that kZeroSigns can be put on top of it.
BlockWord key_bits(Seal seal, BlockWord word) {
  return word & ~(seal == Seal::kSigns ? kSignsOfWord : drawn_bits(seal, word));
}

BlockWord draw_word(Seal seal, std::uint64_t& state) {
  return next_bits(state) & (seal == Seal::kContestValues ? kContestBitsOfWord : kSignsOfWord);
}

}  // namespace

Sealer::Sealer(const Problem& problem, std::int64_t batch)
    : problem_(problem), batch_(batch), can_seal_(problem.formats() == Formats{&kNvfp4, &kNvfp4}) {
  for (std::int64_t s = 0; can_seal_ && s < kNvfp4.blocks(problem.shape.k); ++s)
    vector_hash_ = absorb(vector_hash_, load_word(problem.b.values.row(0, batch), problem.shape, s),
                          problem.b.scales.row(0, batch)[s]);
}

void Sealer::rekey(Seal seal, RowRange rows, std::int64_t row, std::uint64_t& state) const {
  if (row > rows.first + 1) return;
  // The first row has a key of its own, so that most problems show after one row that they have no seal.
  const std::int64_t end = rows.first + (row == rows.first ? 1 : rows.count);
  const Shape shape = problem_.shape;
  std::uint64_t hash = absorb(vector_hash_, rows.count, static_cast<std::uint8_t>(seal));
  for (std::int64_t i = rows.first; i < end; ++i) {
    const std::uint8_t* values = problem_.a.values.row(i, batch_);
    const std::uint8_t* scales = problem_.a.scales.row(i, batch_);
    for (std::int64_t s = 0; s < kNvfp4.blocks(shape.k); ++s)
      hash = absorb(hash, key_bits(seal, load_word(values, shape, s)), scales[s]);
  }
  state = next_bits(hash);
}

void Sealer::seal(Seal seal, RowRange rows, CodeMatrix& a) const {
  if (!can_seal_) return;
  const Shape shape = problem_.shape;
  std::uint64_t state = 0;
  for (std::int64_t i = rows.first; i < rows.first + rows.count; ++i) {
    rekey(seal, rows, i, state);
    std::uint8_t* values = a.row(i, batch_);
    for (std::int64_t s = 0; s < kNvfp4.blocks(shape.k); ++s) {
      const BlockWord word = load_word(values, shape, s);
      const BlockWord drawn = drawn_bits(seal, word) & bits_in_use(shape, s);
      store_word(values, shape, s, (word & ~drawn) | (draw_word(seal, state) & drawn));
    }
  }
}

bool Sealer::is_sealed(Seal seal, RowRange rows) const {
  constexpr int kLeastDrawnBits = 64;
  if (!can_seal_) return false;
  const Shape shape = problem_.shape;
  std::uint64_t state = 0;
  int matched = 0;
  for (std::int64_t i = rows.first; i < rows.first + rows.count; ++i) {
    rekey(seal, rows, i, state);
    const std::uint8_t* values = problem_.a.values.row(i, batch_);
    for (std::int64_t s = 0; s < kNvfp4.blocks(shape.k); ++s) {
      const BlockWord word = load_word(values, shape, s);
      const BlockWord drawn = drawn_bits(seal, word) & bits_in_use(shape, s);
      if (((word ^ draw_word(seal, state)) & drawn) != 0) return false;
      if (matched < kLeastDrawnBits)
        matched += std::popcount(seal == Seal::kContestValues ? drawn & kContestBitsOfWord : drawn);
    }
  }
  return matched >= kLeastDrawnBits;
}

}  // namespace fp4check
