#include "ptx/syntax/source_map.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

namespace fp4check::ptx {
namespace {

constexpr int kPtxFile = -1;

bool is_system_header(std::string_view path) {
  constexpr std::array<std::string_view, 6> kFolders{"-linux/include/",  "/usr/include/", "/usr/local/cuda",
                                                     "/bin/../include/", "/include/c++/", "/include/cccl/"};
  return std::ranges::any_of(kFolders, [&](std::string_view folder) { return path.find(folder) != path.npos; });
}

// Takes the last `:number` from the end of the text, with all that follows it. 0 if there is none.
int take_last_number(std::string_view& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == text.npos) return 0;
  int number = 0;
  std::from_chars(text.begin() + colon + 1, text.end(), number);
  text = text.substr(0, colon);
  return number;
}

}  // namespace

Place SourceMap::add(const Position& position, const Position& inlined_at) {
  const auto caller = std::get<0>(inlined_at) == 0 ? latest_.end() : latest_.find(inlined_at);
  entries_.push_back({std::get<0>(position), std::get<1>(position), caller == latest_.end() ? 0 : caller->second});
  return latest_[position] = static_cast<Place>(entries_.size() - 1);
}

Place SourceMap::add_with_comment(const Position& position, std::string_view comment) {
  constexpr std::string_view kCalledFrom = " @[ ";
  Place caller = 0;
  for (std::size_t at = 0; (at = comment.rfind(kCalledFrom)) != comment.npos; comment = comment.substr(0, at)) {
    std::string_view file = comment.substr(at + kCalledFrom.size());
    take_last_number(file);  // The column.
    const int line = take_last_number(file);
    entries_.push_back({number_of_file(file), line, caller});
    caller = static_cast<Place>(entries_.size() - 1);
  }
  const Place place = add(position, {});
  entries_[place].caller = caller;
  return place;
}

// The PTX's own numbers are positive, and it declares them only at its end.
int SourceMap::number_of_file(std::string_view name) {
  for (const auto& [number, path] : files_) {
    if (path == name) return number;
  }
  const int number = kPtxFile - 1 - static_cast<int>(files_.size());
  files_.emplace(number, name);
  return number;
}

Place SourceMap::add_ptx_line(int line) {
  entries_.push_back({kPtxFile, line, 0});
  return static_cast<Place>(entries_.size() - 1);
}

Place SourceMap::add_guess(Place before) {
  const Entry& entry = entries_[before];
  entries_.push_back({entry.file, entry.line, entry.caller, true});
  return static_cast<Place>(entries_.size() - 1);
}

std::vector<SourceLine> SourceMap::lines_of(Place place, bool or_else_any) const {
  std::vector<SourceLine> lines;
  for (; place != 0 && place < entries_.size(); place = entries_[place].caller) {
    const Entry& entry = entries_[place];
    const auto file = files_.find(entry.file);
    const std::string path = file == files_.end() ? "PTX" : file->second;
    const bool is_last_chance = or_else_any && lines.empty() && entry.caller == 0;
    if (entry.line == 0 || (is_system_header(path) && !is_last_chance)) continue;
    const SourceLine line{path.substr(path.rfind('/') + 1), entry.line};
    if (lines.empty() || lines.back() != line) lines.push_back(line);
  }
  return lines;
}

bool SourceMap::comes_from(Place place, std::string_view part_of_path) const {
  for (; place != 0 && place < entries_.size(); place = entries_[place].caller) {
    const auto file = files_.find(entries_[place].file);
    if (file != files_.end() && file->second.find(part_of_path) != std::string::npos) return true;
  }
  return false;
}

std::string SourceMap::describe(Place place) const {
  // Template libraries inline a dozen calls, of which the outer ones tell the most.
  constexpr std::size_t kMostCallers = 4;
  const std::vector<SourceLine> lines = lines_of(place, true);
  std::string text;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto& [file, line] = lines[i];
    if (i == 0 || i + kMostCallers >= lines.size()) {
      text += (i == 0 ? "" : " from ") + file + ":" + std::to_string(line);
    } else if (i == 1) {
      text += " from ...";
    }
  }
  return text.empty() ? "an unknown line" : text;
}

}  // namespace fp4check::ptx
