#include "emulator/unreached.hpp"

#include <fmt/core.h>

#include <map>

namespace fp4check::emulator {

namespace {

// Compilers move arithmetic out of branches, so it speaks only for a line that does nothing else.
struct Evidence {
  bool has_effect = false, effect_ran = false, anything_ran = false;

  void add(const Evidence& other) {
    has_effect |= other.has_effect;
    effect_ran |= other.effect_ran;
    anything_ran |= other.anything_ran;
  }
  bool ran() const { return has_effect ? effect_ran : anything_ran; }
};

std::map<SourceLine, Evidence> evidence_by_line(std::span<const KernelReach> kernels) {
  std::map<SourceLine, Evidence> lines;
  for (const auto& [kernel, reached] : kernels) {
    std::map<Place, Evidence> places;
    for (std::size_t block = 0; block < reached.size(); ++block) {
      const std::size_t end = block + 1 < reached.size() ? kernel->block_starts[block + 1] : kernel->ops.size();
      for (const Op& op : std::span(kernel->ops).first(end).subspan(kernel->block_starts[block])) {
        // Jumps and exits mostly stand for no source of their own.
        if (op.flow >= Flow::kJump && op.flow <= Flow::kExit) continue;
        const bool ran = reached[block] != 0;
        const bool has_effect = !op.is_pure && op.flow != Flow::kBranch;
        places[op.place].add({has_effect, has_effect && ran, ran});
      }
    }
    for (const auto& [place, evidence] : places) {
      for (const SourceLine& line : kernel->sources->lines_of(place)) lines[line].add(evidence);
    }
  }
  return lines;
}

}  // namespace

std::vector<std::string> unreached_lines(std::span<const KernelReach> kernels) {
  std::vector<std::string> ranges;
  const SourceLine* first = nullptr;
  for (const auto& [line, evidence] : evidence_by_line(kernels)) {
    if (evidence.ran()) {
      first = nullptr;
    } else if (first != nullptr && first->file == line.file) {
      ranges.back() = fmt::format("{}:{}-{}", line.file, first->line, line.line);
    } else {
      first = &line;
      ranges.push_back(fmt::format("{}:{}", line.file, line.line));
    }
  }
  return ranges;
}

}  // namespace fp4check::emulator
