// Shares groups of rows among thread blocks, of which a multiprocessor runs one at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "formats.hpp"

namespace fp4check::kernels {

struct Workload {
  std::int64_t batches;
  int groups;                  // In each batch.
  int most_groups;             // That one thread block has room for.
  int group_cost, start_cost;  // The times of one group and of a thread block's start, in any one unit.
};

// Looks for the fewest and fullest waves.
inline int choose_groups_per_block(const Workload& work, int multiprocessors) {
  const int fewest_parts = ceil_div(work.groups, work.most_groups);
  int best = 1;
  double best_cost = std::numeric_limits<double>::infinity();
  for (int parts = fewest_parts; parts <= std::min(work.groups, fewest_parts + multiprocessors); ++parts) {
    const int share = ceil_div(work.groups, parts);
    const auto waves = static_cast<double>(ceil_div(work.batches * parts, multiprocessors));
    const double cost = waves * (share * work.group_cost + work.start_cost);
    if (cost < best_cost) {
      best = share;
      best_cost = cost;
    }
  }
  return best;
}

}  // namespace fp4check::kernels
