// From an instruction to the source line that it was compiled from.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace fp4check::ptx {

using Place = std::uint32_t;  // An entry of a SourceMap; 0 is nowhere.

struct SourceLine {
  std::string file;
  int line = 0;
  friend auto operator<=>(const SourceLine&, const SourceLine&) = default;
};

class SourceMap {
 public:
  using Position = std::tuple<int, int, int>;  // File number, line and column, as in a .loc directive.

  void name_file(int number, std::string path) { files_[number] = std::move(path); }
  // `inlined_at` is a position that was added before, or all zeros.
  Place add(const Position& position, const Position& inlined_at);
  // Triton has no `inlined_at`. It names the callers in the directive's comment: `util.py:7:4 @[ gemm.py:50:12 ]`.
  Place add_with_comment(const Position& position, std::string_view comment);
  // For code that was compiled without line information.
  Place add_ptx_line(int line);
  // For code that has no line of its own, and is described as the code before it is.
  Place add_guess(Place before);
  bool is_guess(Place place) const { return entries_[place].is_guess; }

  // The line and those that it was inlined into, innermost first, without the toolkit's own headers.
  // With `or_else_any`, one of those stands in if there is no other.
  std::vector<SourceLine> lines_of(Place place, bool or_else_any = false) const;
  // Whether the code is in, or was inlined into, a file whose path holds that text.
  bool comes_from(Place place, std::string_view part_of_path) const;
  // Such as "load.cuh:13 from kernel.cu:88".
  std::string describe(Place place) const;

 private:
  struct Entry {
    int file = 0, line = 0;
    Place caller = 0;
    bool is_guess = false;
  };

  int number_of_file(std::string_view name);

  std::vector<Entry> entries_{1};
  std::map<Position, Place> latest_;
  std::map<int, std::string> files_;
};

}  // namespace fp4check::ptx
