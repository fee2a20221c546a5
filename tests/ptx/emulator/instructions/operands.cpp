// Edge and random operands. Each draw is a statement of its own, since C++ leaves the order within an expression open.
#include <algorithm>
#include <cmath>

#include "tests/ptx/emulator/instructions/record.hpp"

namespace fp4check::testing {
namespace {

class Random {  // SplitMix64.
 public:
  uint64_t next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }
  int below(std::size_t limit) { return static_cast<int>((next() >> 32) * limit >> 32); }

 private:
  uint64_t state_ = 0;
};

uint64_t power_of_two(const Type& type, int exponent) {
  return static_cast<uint64_t>(std::clamp(exponent + type.bias(), 0, 2 * type.bias())) << type.fraction;
}

std::vector<uint64_t> edges_of(const Type& type) {
  if (type.kind == Kind::kPredicate) return {0, 1};
  if (type.kind == Kind::kCount) return {0, 1, 7, 8, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 255, 256, 257, 0xFFFFFFFF};
  std::vector<uint64_t> edges;
  if (type.kind == Kind::kFloat) {
    const uint64_t normal = bit(type.fraction), half = normal / 2, infinity = type.infinity();
    const auto two_to = [&](int exponent) { return power_of_two(type, exponent); };
    const uint64_t one = two_to(0), tie = two_to(-type.fraction - 1);
    const auto both_signs = [&](std::initializer_list<uint64_t> magnitudes) {
      for (const uint64_t magnitude : magnitudes) edges.insert(edges.end(), {magnitude, magnitude | type.sign()});
    };
    both_signs({0, 1, half, normal - 1, normal, normal + 1});                                // Around the subnormals.
    both_signs({two_to(-1), one - 1, one, one + 1, one + half, two_to(1) + half / 2, tie});  // Ties.
    both_signs({two_to(15), two_to(31), two_to(32), two_to(63), two_to(64)});                // Limits of integers.
    both_signs({infinity - 1, infinity, infinity + 1, infinity + half, type.sign() - 1});    // The largest, and NaNs.
    return edges;
  }
  for (const int power : {0, 1, 7, 8, 15, 16, 23, 24, 31, 32, 63}) {
    if (power >= type.bits) break;
    for (const uint64_t value : {bit(power) - 1, bit(power), -bit(power), ~bit(power)}) {
      edges.push_back(value & type.mask());
    }
  }
  return edges;
}

// Makes the low bits of `value` zero or a tie, or one step from either.
uint64_t near_a_tie(uint64_t value, int cut, Random& random) {
  value = value >> cut << cut;
  if (random.below(4) != 0) value |= bit(cut) / 2;
  return random.below(2) == 0 ? value : value + random.below(3) - 1;
}

uint64_t random_float(const Type& type, Random& random) {
  // Where f32, f16, e4m3, e5m2 and the integers underflow or overflow.
  static constexpr std::array kLimits{-149, -133, -127, -126, -24, -15, -14, -9, -6, 7, 8, 15, 16, 31, 63, 127};
  static constexpr std::array kFractions{1, 2, 3, 7, 10, 23};  // Of the narrower formats.
  uint64_t value = random.next() & type.mask();
  const int choice = random.below(8);
  if (choice >= 2) {
    int exponent = choice < 5 ? random.below(16) - 6 : kLimits[random.below(kLimits.size())];
    exponent -= random.below(2);
    value = (value & ~type.infinity()) | power_of_two(type, exponent);
  }
  if (random.below(8) == 0) value |= bit(type.fraction) - 1;  // Rounding up carries into the exponent.
  const int kept = random.below(2) == 0 ? kFractions[random.below(kFractions.size())] : random.below(type.fraction);
  return kept < type.fraction && random.below(2) == 0 ? near_a_tie(value, type.fraction - kept, random) : value;
}

uint64_t random_integer(const Type& type, Random& random) {
  static constexpr std::array kPrecisions{8, 11, 24, 53};
  uint64_t value = random.next() & type.mask();
  if (random.below(3) == 0) return value;
  value >>= random.below(type.bits);
  const int cut = static_cast<int>(std::bit_width(value)) - kPrecisions[random.below(kPrecisions.size())];
  if (cut > 0 && random.below(2) == 0) value = near_a_tie(value, cut, random);
  return random.below(2) == 0 ? value : -value;
}

// A value for source `index` that equals, nearly cancels or is half an ulp of what the earlier ones give.
uint64_t related_value(const Form& form, const Tuple& earlier, std::size_t index, Random& random) {
  const Type& type = form.sources[index];
  uint64_t value = earlier[0];
  if (type.kind == Kind::kFloat) {
    double target = form.sources[0].decode(earlier[0]);
    if (index == 2) target *= form.sources[1].decode(earlier[1]);
    if (std::isnormal(target)) {
      const uint64_t fraction = (std::bit_cast<uint64_t>(target) & (bit(52) - 1)) >> (52 - type.fraction);
      const int exponent = std::ilogb(target);
      value = random.below(3) == 0 ? power_of_two(type, exponent - type.fraction - 1)
                                   : power_of_two(type, exponent) | fraction;
    }
    if (random.below(2) == 0) value ^= type.sign();
  }
  return random.below(2) == 0 ? value : value + random.below(5) - 2;
}

// One lane of every source. The first `crossed` tuples pair each edge of the first source with each of the second.
Tuple lane_of_tuple(const Form& form, std::span<const std::vector<uint64_t>> edges, std::size_t k, Random& random) {
  const std::size_t crossed = edges[0].size() * (edges.size() > 1 ? edges[1].size() : 1);
  Tuple tuple{};
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const Type& type = form.sources[i];
    if (type.kind == Kind::kRandom) {
      tuple[i] = random.next();
    } else if (k < crossed && i < 2) {
      tuple[i] = edges[i][(i == 0 ? k : k / edges[0].size()) % edges[i].size()];
    } else if (k < crossed || type.kind == Kind::kPredicate || random.below(16) == 0) {
      tuple[i] = edges[i][random.below(edges[i].size())];
    } else if (type.kind == Kind::kCount) {
      tuple[i] = random.below(random.below(2) == 0 ? 32 : 70);
    } else if (i > 0 && type.kind == form.sources[0].kind && random.below(3) == 0) {
      tuple[i] = related_value(form, tuple, i, random);
    } else {
      tuple[i] = type.kind == Kind::kFloat ? random_float(type, random) : random_integer(type, random);
    }
    tuple[i] &= type.mask();
  }
  return tuple;
}

}  // namespace

std::vector<Tuple> operands_of(const Form& form) {
  std::vector<std::vector<uint64_t>> edges;
  int lanes = 0;
  for (const Type& type : form.sources) {
    edges.push_back(edges_of(type));
    lanes = std::max(lanes, type.lanes);
  }
  const bool exhaustive = form.sources.size() == 1 && form.sources[0].bytes() <= 2;
  Random random;
  std::vector<Tuple> tuples(form.tuples);
  for (std::size_t k = 0; k < tuples.size(); ++k) {
    if (exhaustive) tuples[k][0] = form.sources[0].kind == Kind::kPredicate ? k % 2 : k;
    for (int lane = 0; lane < lanes && !exhaustive; ++lane) {
      const Tuple part = lane_of_tuple(form, edges, (k + lane * form.tuples / lanes) % form.tuples, random);
      for (std::size_t i = 0; i < edges.size(); ++i) {
        if (lane < form.sources[i].lanes) tuples[k][i] |= part[i] << (lane * form.sources[i].bits);
      }
    }
    if (form.restriction) form.restriction(form, tuples[k]);
  }
  return tuples;
}

}  // namespace fp4check::testing
