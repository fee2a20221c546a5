// Which of many hunts this is. Two streams never make the same case, since their value seeds differ.
#pragma once

#include <cstdint>

namespace fp4check::fuzz {

inline constexpr std::uint64_t kMostShards = 1 << 20;
inline constexpr std::uint64_t kMostJobs = 64;

struct Shard {
  std::uint64_t index = 0, count = 1;
};

struct Stream {
  std::uint64_t seed = 0;
  Shard shard;
  std::uint64_t job = 0;

  // The nearest value seed that belongs to this stream. It fits a signed number.
  constexpr std::uint64_t own(std::uint64_t value_seed) const {
    const std::uint64_t period = shard.count * kMostJobs;
    return value_seed % (std::uint64_t{1} << 62) / period * period + job * shard.count + shard.index;
  }
};

}  // namespace fp4check::fuzz
