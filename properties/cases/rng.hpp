// Random numbers that are the same on every machine, which the standard distributions are not.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <span>
#include <utility>

namespace fp4check {

// SplitMix64: quick enough to fill a large matrix, and any seed is a good one.
class Rng {
 public:
  explicit Rng(std::uint64_t seed) : state_(seed) { state_ = next(); }

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
  }

  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>((static_cast<unsigned __int128>(next()) * static_cast<std::uint64_t>(count)) >>
                                     64);
  }
  // Both ends included.
  int between(int least, int most) { return least + static_cast<int>(below(most - least + 1)); }
  bool one_in(int count) { return below(count) == 0; }
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  template <typename Range>
  auto pick(const Range& choices) {
    return *(std::begin(choices) + below(std::ssize(choices)));
  }
  template <typename Value>
  Value pick(std::initializer_list<Value> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  template <typename Range>
  void shuffle(Range& range) {
    for (std::int64_t i = std::ssize(range); i > 1; --i) std::swap(range[i - 1], range[below(i)]);
  }

  void fill(std::span<std::uint8_t> bytes) {
    std::size_t at = 0;
    for (; at + sizeof state_ <= bytes.size(); at += sizeof state_) {
      const std::uint64_t bits = next();
      std::memcpy(&bytes[at], &bits, sizeof bits);
    }
    for (; at < bytes.size(); ++at) bytes[at] = static_cast<std::uint8_t>(next());
  }

 private:
  std::uint64_t state_;
};

}  // namespace fp4check
