#include "ptx/emulator/unreached.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace fp4check::ptx::emulator {

namespace {

// Whether a line ran. Compilers move arithmetic out of branches, so that counts only for a line with no other effect.
struct Evidence {
  bool has_effect = false, effect_ran = false, anything_ran = false;
  bool was_passed = false;  // Control came to the line, whatever became of its code.

  void add(const Evidence& other) {
    has_effect |= other.has_effect;
    effect_ran |= other.effect_ran;
    anything_ran |= other.anything_ran;
    was_passed |= other.was_passed;
  }
  bool ran() const { return was_passed || (has_effect ? effect_ran : anything_ran); }
};

std::span<const Op> ops_of_block(const Kernel& kernel, std::size_t block) {
  const std::size_t end = block + 1 < kernel.block_starts.size() ? kernel.block_starts[block + 1] : kernel.ops.size();
  return std::span(kernel.ops).first(end).subspan(kernel.block_starts[block]);
}

// For each block that did not run, the place of a branch that ran and led away from it. 0 if there is none.
std::vector<Place> branches_not_taken(const Kernel& kernel, std::span<const U8> reached) {
  std::vector<Place> branches(reached.size());
  // Every block but the first comes after one that leads to it.
  for (std::size_t block = 0; block < reached.size(); ++block) {
    const Op& last = ops_of_block(kernel, block).back();
    if (last.flow == Flow::kExit) continue;
    for (const U32 next : {static_cast<U32>(last.value), static_cast<U32>(last.value >> 32)}) {
      if (reached[next] == 0 && branches[next] == 0)
        branches[next] = reached[block] != 0 ? last.place : branches[block];
    }
  }
  return branches;
}

// Whether `place` stands above `branch` in a function that both are in, or were inlined into.
bool stands_above(const SourceMap& sources, Place place, Place branch) {
  const std::vector<SourceLine> lines = sources.lines_of(place);
  const std::vector<SourceLine> branch_lines = sources.lines_of(branch);
  const auto [own, other] =
      std::ranges::mismatch(lines.rbegin(), lines.rend(), branch_lines.rbegin(), branch_lines.rend());
  return own != lines.rend() && other != branch_lines.rend() && own->file == other->file && own->line < other->line;
}

// Jumps, exits and the setting of constants are put wherever they suit the compiler, under any line near by.
bool speaks_for_its_line(const Op& op) {
  if (op.flow >= Flow::kJump && op.flow <= Flow::kExit) return false;
  const auto is_constant = [](Slot slot) { return slot % 2 == 1; };
  return !op.is_pure || !std::ranges::all_of(std::span(op.slots).subspan(op.results, op.sources), is_constant);
}

std::map<Place, Evidence> evidence_by_place(const Kernel& kernel, std::span<const U8> reached) {
  const std::vector<Place> branches = branches_not_taken(kernel, reached);
  std::map<Place, Evidence> places;
  for (std::size_t block = 0; block < reached.size(); ++block) {
    const bool ran = reached[block] != 0;
    for (const Op& op : ops_of_block(kernel, block)) {
      if (!speaks_for_its_line(op) || kernel.sources->is_guess(op.place)) continue;
      const bool has_effect = !op.is_pure && op.flow != Flow::kBranch;
      // Compilers also sink a line's code into the one branch below it that needs the result.
      const bool was_passed = ran ? op.flow == Flow::kBranch : stands_above(*kernel.sources, op.place, branches[block]);
      places[op.place].add({has_effect, has_effect && ran, ran, was_passed});
    }
  }
  return places;
}

}  // namespace

std::vector<std::string> unreached_lines(std::span<const KernelReach> kernels) {
  std::map<SourceLine, Evidence> lines;
  for (const auto& [kernel, reached] : kernels) {
    for (const auto& [place, evidence] : evidence_by_place(*kernel, reached)) {
      for (const SourceLine& line : kernel->sources->lines_of(place)) lines[line].add(evidence);
    }
  }
  std::vector<std::string> ranges;
  SourceLine next_in_range;
  int first = 0;
  for (const auto& [line, evidence] : lines) {
    if (evidence.ran()) continue;
    if (line == next_in_range) {
      ranges.back() = fmt::format("{}:{}-{}", line.file, first, line.line);
    } else {
      first = line.line;
      ranges.push_back(fmt::format("{}:{}", line.file, line.line));
    }
    next_in_range = {line.file, line.line + 1};
  }
  return ranges;
}

}  // namespace fp4check::ptx::emulator
