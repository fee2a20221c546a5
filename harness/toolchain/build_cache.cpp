#include "harness/toolchain/build_cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <utility>

#include "harness/toolchain/words.hpp"
#include "reference/errors.hpp"
#include "reference/files.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;

// The record's lines: the inputs' fingerprint, the library's hash, "lowered" and those names, then one input a line.
constexpr std::size_t kFirstInputLine = 3;

std::optional<std::string> read_if_present(const fs::path& path) {
  try {
    return read_file(path, std::numeric_limits<int>::max());
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string file_hash(const fs::path& path) {
  const std::optional<std::string> content = read_if_present(path);
  return content ? content_hash({*content}) : "missing";
}

}  // namespace

std::string content_hash(const std::vector<std::string>& parts) {
  std::string joined;
  for (const std::string& part : parts) joined.append(std::to_string(part.size())).append(":").append(part);
  const XXH128_hash_t hash = XXH3_128bits(joined.data(), joined.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

CacheEntry::CacheEntry(fs::path folder, std::vector<fs::path> search_dirs)
    : folder_(std::move(folder)), search_dirs_(std::move(search_dirs)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (!error) lock_ = open((folder_ / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  while (!error && (lock_ < 0 || flock(lock_, LOCK_EX) != 0)) {
    if (lock_ < 0 || errno != EINTR) error.assign(errno, std::generic_category());
  }
  if (error) {
    close(lock_);
    throw CannotCheck(
        fmt::format("cannot use the build cache {}: {}; set FP4CHECK_CACHE to a folder that you can write",
                    folder_.string(), error.message()));
  }
}

CacheEntry::~CacheEntry() {
  std::error_code ignored;
  fs::remove_all(folder_ / "work", ignored);
  flock(lock_, LOCK_UN);  // Closing is not enough when another thread has forked meanwhile.
  close(lock_);
}

std::string CacheEntry::fingerprint(const std::vector<std::string>& inputs) const {
  std::vector<std::string> parts;
  for (const fs::path input : inputs) {
    parts.push_back(file_hash(input));
    for (const fs::path& dir : search_dirs_) {
      for (const fs::path& name : {input.filename(), input.parent_path().filename() / input.filename()}) {
        if (access((dir / name).c_str(), F_OK) == 0) parts.push_back(dir / name);
      }
    }
  }
  return content_hash(parts);
}

std::optional<BuiltKernel> CacheEntry::find() const {
  const std::vector<std::string> lines = split_words(read_if_present(folder_ / "record").value_or(""), "\n");
  if (lines.size() <= kFirstInputLine) return std::nullopt;
  const fs::path library = folder_ / (lines[1] + ".so");
  const std::vector<std::string> lowered = split_words(lines[2], " ");
  if (lowered.empty() || lines[1] != file_hash(library)) return std::nullopt;
  if (lines[0] != fingerprint({lines.begin() + kFirstInputLine, lines.end()})) return std::nullopt;
  return BuiltKernel{.library = library, .lowered = {lowered.begin() + 1, lowered.end()}};
}

fs::path CacheEntry::begin_build() {
  fs::path work = folder_ / "work";
  fs::remove_all(work);
  fs::create_directory(work);
  build_start_ = fs::file_time_type::clock::now();
  return work;
}

BuiltKernel CacheEntry::store(const BuiltKernel& built, const std::vector<std::string>& inputs) {
  // Named by its content: a run that loaded the previous library can load it again, and gets the same code.
  const std::string name = file_hash(built.library);
  BuiltKernel stored{.library = folder_ / (name + ".so"), .lowered = built.lowered};
  fs::rename(built.library, stored.library);

  std::string record = fmt::format("{}\n{}\nlowered", fingerprint(inputs), name);
  for (const std::string& instruction : built.lowered) record.append(" ").append(instruction);
  for (const std::string& input : inputs) record.append("\n").append(input);

  // A file that was saved during the build may not be the one that the compiler read.
  const bool settled = std::ranges::all_of(inputs, [&](const std::string& input) {
    std::error_code error;
    return fs::last_write_time(input, error) <= build_start_ && !error;
  });
  if (settled) write_file_atomically(folder_ / "record", record);
  return stored;
}

}  // namespace fp4check
