// Shares the work between sizes of input, so that one large case cannot crowd out ten thousand small ones and still
// every size gets its turn. It counts elements and never seconds, so that a hunt can be repeated.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace fp4check::fuzz {

class Budget {
 public:
  // An input of up to `unit` costs less than the call itself does.
  Budget(std::int64_t unit, std::int64_t most) : unit_(unit), most_(most), credits_(class_of(most) + 1) {}

  std::int64_t unit() const { return unit_; }
  std::int64_t most() const { return most_; }

  // Call this once for each input that is run.
  void earn() {
    constexpr std::size_t kFavoured = 3;
    for (std::size_t size = 1; size < credits_.size(); ++size)
      credits_[size] = std::min(credits_[size] + (size <= kFavoured ? unit_ : unit_ / 8), 4 * (unit_ << (2 * size)));
  }

  bool spend(std::int64_t cost) {
    if (cost <= unit_) return true;
    if (cost > most_ || credits_[class_of(cost)] < cost) return false;
    credits_[class_of(cost)] -= cost;
    return true;
  }

 private:
  // Each class of size is four times as large as the last.
  std::size_t class_of(std::int64_t cost) const {
    return (std::bit_width(static_cast<std::uint64_t>((cost - 1) / unit_)) + 1) / 2;
  }

  std::int64_t unit_, most_;
  std::vector<std::int64_t> credits_;
};

}  // namespace fp4check::fuzz
