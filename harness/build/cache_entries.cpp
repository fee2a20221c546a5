// An entry is a folder with a marker in it. Its users share a lock on the marker, whose time is that of the last use.
#include "harness/build/cache_entries.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include "base/errors.hpp"
#include "base/subprocess.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEntryMarker = "made-by-fp4check";
constexpr const char* kTemporaryPrefix = "temporary-";
constexpr std::uint32_t kDefaultMegabytes = 2000;
constexpr std::size_t kMostEntries = 2000;  // Every run measures them all.

[[noreturn]] void refuse_cache(int error) {
  throw CannotCheck(fmt::format("cannot use the build cache {}: {}; set FP4CHECK_CACHE to a folder that you can write",
                                cache_directory().string(), std::strerror(error)));
}

std::uintmax_t most_cache_bytes() {
  const std::string text = environment_variable("FP4CHECK_CACHE_MB");
  std::uint32_t megabytes = kDefaultMegabytes;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size())) {
    throw InputError(fmt::format("FP4CHECK_CACHE_MB is '{}'; set it to a whole number of megabytes", text));
  }
  return std::uintmax_t{megabytes} * 1'000'000;
}

bool is_temporary_entry(const fs::path& entry) { return entry.filename().native().starts_with(kTemporaryPrefix); }

// Other runs add and remove files meanwhile, so an error only ends the listing.
template <typename Iterator>
std::vector<fs::directory_entry> listing_of(const fs::path& folder) {
  std::vector<fs::directory_entry> files;
  std::error_code error;
  for (Iterator file(folder, error); !error && file != Iterator(); file.increment(error)) files.push_back(*file);
  return files;
}

std::uintmax_t bytes_in(const fs::path& entry) {
  std::uintmax_t bytes = 0;
  for (const fs::directory_entry& file : listing_of<fs::recursive_directory_iterator>(entry)) {
    struct stat status{};
    if (lstat(file.path().c_str(), &status) == 0) bytes += status.st_size;
  }
  return bytes;
}

// The marker goes last, so that whoever waits for it finds the folder empty, and a killed eviction is taken up again.
bool evict_unless_held(const fs::path& entry) {
  const FileLock lock(entry / kEntryMarker, LOCK_EX | LOCK_NB);
  if (lock.error() != 0) return lock.error() == ENOENT;
  std::error_code ignored;
  for (const fs::directory_entry& file : listing_of<fs::directory_iterator>(entry)) {
    if (file.path().filename() != kEntryMarker) fs::remove_all(file, ignored);
  }
  fs::remove(entry / kEntryMarker, ignored);
  fs::remove(entry, ignored);
  return true;
}

class HeldEntries {
 public:
  HeldEntries() = default;
  HeldEntries(const HeldEntries&) = delete;
  HeldEntries& operator=(const HeldEntries&) = delete;
  ~HeldEntries() {
    for (auto& [entry, lock] : locks_) {
      lock.reset();
      if (is_temporary_entry(entry)) evict_unless_held(entry);
    }
  }

  void add(const fs::path& entry, std::unique_ptr<FileLock> lock) {
    const std::scoped_lock guard(mutex_);
    locks_[entry] = std::move(lock);
  }

 private:
  std::mutex mutex_;
  std::map<fs::path, std::unique_ptr<FileLock>> locks_;
};

}  // namespace

FileLock::FileLock(const fs::path& path, int operation)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  struct stat status{};
  if (descriptor_ < 0 || TEMP_FAILURE_RETRY(flock(descriptor_, operation)) != 0 || fstat(descriptor_, &status) != 0) {
    error_ = errno;
  } else if (status.st_nlink == 0) {
    error_ = ENOENT;
  }
}

FileLock::~FileLock() {
  flock(descriptor_, LOCK_UN);  // Closing is not enough when another thread has forked meanwhile.
  close(descriptor_);
}

void FileLock::require_held() const {
  if (error_ != 0) refuse_cache(error_);
}

fs::path cache_directory() {
  if (const fs::path own = environment_variable("FP4CHECK_CACHE"); !own.empty()) return fs::absolute(own);
  if (const fs::path all = environment_variable("XDG_CACHE_HOME"); all.is_absolute()) return all / "fp4check";
  if (const fs::path home = environment_variable("HOME"); !home.empty()) return home / ".cache" / "fp4check";
  throw CannotCheck("there is no folder for built kernels, since HOME is not set; set FP4CHECK_CACHE");
}

fs::path cache_entries_directory() {
  const fs::path folder = cache_directory() / "builds";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) refuse_cache(error.value());
  return fs::canonical(folder);
}

fs::path hold_cache_entry(const std::string& name) {
  static HeldEntries held;
  fs::path entry = cache_entries_directory() / name;
  constexpr int kMostTries = 100;  // Another run may be evicting it.
  std::unique_ptr<FileLock> lock;
  for (int tries = 0; !lock || (lock->error() == ENOENT && tries < kMostTries); ++tries) {
    if (mkdir(entry.c_str(), 0777) != 0 && errno != EEXIST) refuse_cache(errno);
    lock = std::make_unique<FileLock>(entry / kEntryMarker, LOCK_SH);
  }
  lock->require_held();
  utimensat(AT_FDCWD, (entry / kEntryMarker).c_str(), nullptr, 0);
  held.add(entry, std::move(lock));
  return entry;
}

fs::path hold_temporary_cache_entry() {
  std::random_device random;
  return hold_cache_entry(fmt::format("{}{:08x}{:08x}", kTemporaryPrefix, random(), random()));
}

void trim_cache() {
  const std::uintmax_t most_bytes = most_cache_bytes();
  std::multimap<fs::file_time_type, std::pair<fs::path, std::uintmax_t>> by_last_use;
  std::uintmax_t total_bytes = 0;
  for (const fs::directory_entry& entry : listing_of<fs::directory_iterator>(cache_entries_directory())) {
    std::error_code is_not_ours;
    const fs::file_time_type last_use = fs::last_write_time(entry.path() / kEntryMarker, is_not_ours);
    if (is_not_ours || entry.is_symlink(is_not_ours)) continue;
    if (is_temporary_entry(entry) && evict_unless_held(entry)) continue;
    total_bytes += by_last_use.emplace(last_use, std::pair(entry.path(), bytes_in(entry)))->second.second;
  }
  std::size_t count = by_last_use.size();
  for (const auto& [last_use, entry] : by_last_use) {
    if (total_bytes <= most_bytes && count <= kMostEntries) break;
    if (!evict_unless_held(entry.first)) continue;
    total_bytes -= entry.second;
    --count;
  }
}

}  // namespace fp4check
