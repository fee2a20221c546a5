#include "ptx/emulator/machine/sample.hpp"

#include <algorithm>
#include <numeric>

namespace fp4check::ptx::emulator {
namespace {

constexpr U64 kLaunchesAtEachEnd = 4;

// A box of at most `count` blocks in the first or the last corner. It keeps short axes whole, such as the parts of K.
void add_corner(std::vector<U64>& blocks, const Extent& grid, U64 count, bool is_last) {
  Extent box = grid;
  while (volume(box) > std::max<U64>(count, 1)) *std::ranges::max_element(box) /= 2;
  for (U64 i = 0; i < volume(box); ++i) {
    const U64 number = i % box[0] + (i / box[0] % box[1] + i / box[0] / box[1] * grid[1]) * grid[0];
    blocks.push_back(is_last ? volume(grid) - 1 - number : number);
  }
}

}  // namespace

bool Sample::runs_next_launch() {
  const U64 index = started_++;
  return submitted_ <= 4 * kLaunchesAtEachEnd || index < kLaunchesAtEachEnd || index + kLaunchesAtEachEnd >= submitted_;
}

U64 Sample::work_of_a_launch() const { return work_ / std::clamp<U64>(submitted_, 1, 2 * kLaunchesAtEachEnd); }

U64 Sample::work_of_a_block() const { return std::max<U64>(work_of_a_launch() / 8, 2'000'000); }

std::vector<U64> Sample::further_blocks(const Extent& grid, U64 work_of_each) const {
  const U64 count = volume(grid);
  // Only a whole run shows that a grid which was cut to its limit leaves outputs out.
  const bool may_be_cut = std::ranges::count(grid, 65535) > 0;
  const U64 affordable = work_of_a_launch() / work_of_each;
  std::vector<U64> blocks;
  if (count <= affordable * (may_be_cut ? 6 : 1)) {
    blocks.resize(count);
    std::iota(blocks.begin(), blocks.end(), 0);
  } else {
    const U64 few = affordable / 16;
    add_corner(blocks, grid, few * 3 / 4, true);
    add_corner(blocks, grid, few / 8, false);
    for (U64 i = 0; i < few / 8; ++i) blocks.push_back((i + 1) * 0x9E3779B97F4A7C15 % count);
    std::ranges::sort(blocks);
    blocks.erase(std::ranges::unique(blocks).begin(), blocks.end());
  }
  std::erase_if(blocks, [count](U64 block) { return block == 0 || block == count - 1; });
  return blocks;
}

void Sample::abandon(U64 task, U64 block) {
  const std::scoped_lock lock(mutex_);
  abandoned_.emplace(task, block);
}

void Sample::leave_partial(U64 task, bool writes_are_final) {
  if (static_cast<U32>(task) < last_partial_) return;
  if (!is_partial()) first_partial_ = static_cast<U32>(task);
  last_partial_ = static_cast<U32>(task);
  last_writes_are_final_ = writes_are_final;
}

bool Sample::is_certain(const Touch& writer, U32 reader) const {
  if (!is_partial()) return true;  // So far it is the beginning of a whole run.
  if (writer.has(Touch::kStrong) || writer.task < last_partial_) return false;
  if (writer.task == reader) return true;
  const std::scoped_lock lock(mutex_);
  return (writer.task > last_partial_ || last_writes_are_final_) && !abandoned_.contains({writer.task, writer.block});
}

}  // namespace fp4check::ptx::emulator
