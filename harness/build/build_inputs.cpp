#include "harness/build/build_inputs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <ctime>
#include <filesystem>
#include <sstream>

#include "base/content_hash.hpp"

namespace fp4check {
namespace {

// No program can set the time of change, so it shows an edit that keeps the time of modification. A second edit within
// one tick of the file system's clock would not show, so a file that young gets no stamp.
std::string stamp_of(const struct stat& file) {
  constexpr std::time_t kCoarsestTick = 2;
  if (file.st_ctim.tv_sec + kCoarsestTick >= std::time(nullptr)) return "";
  return fmt::format("{} {} {} {}.{} {}.{}", file.st_dev, file.st_ino, file.st_size, file.st_mtim.tv_sec,
                     file.st_mtim.tv_nsec, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

BuildInput look_again(const BuildInput& before) {
  BuildInput now{.path = before.path};
  struct stat file{};
  if (lstat(now.path.c_str(), &file) != 0) return now;
  if (S_ISLNK(file.st_mode)) {
    std::error_code ignored;
    now.content = std::filesystem::read_symlink(now.path, ignored).string() + " -> ";
    if (stat(now.path.c_str(), &file) != 0) return now;
  }
  if (!S_ISREG(file.st_mode)) {
    now.content += S_ISDIR(file.st_mode) ? "folder" : "special";
    return now;
  }
  if (const std::string stamp = stamp_of(file); !stamp.empty()) now.stamp = now.content + stamp;
  if (!now.stamp.empty() && now.stamp == before.stamp) return before;
  now.content += file_hash(now.path);
  return now;
}

}  // namespace

BuildInput look_at(const std::string& path) { return look_again({.path = path}); }

std::optional<std::vector<BuildInput>> unless_changed(std::vector<BuildInput> inputs) {
  for (BuildInput& input : inputs) {
    BuildInput now = look_again(input);
    if (now.content != input.content) return std::nullopt;
    input = std::move(now);
  }
  return inputs;
}

// A checksum and a line break, then fields that each end in the one byte that no path holds.
std::string inputs_to_text(const std::vector<BuildInput>& inputs) {
  std::string fields;
  for (const BuildInput& input : inputs) fields += input.path + '\0' + input.content + '\0' + input.stamp + '\0';
  return content_hash({fields}) + '\n' + fields;
}

std::vector<BuildInput> inputs_from_text(std::string_view text) {
  const std::size_t line_end = text.find('\n');
  const std::string fields(text.substr(line_end + 1));
  std::vector<BuildInput> inputs;
  if (text.substr(0, line_end) != content_hash({fields})) return inputs;
  std::istringstream stream(fields);
  const auto read = [&stream](std::string& field) { return static_cast<bool>(std::getline(stream, field, '\0')); };
  for (BuildInput input; read(input.path) && read(input.content) && read(input.stamp);) inputs.push_back(input);
  return inputs;
}

}  // namespace fp4check
