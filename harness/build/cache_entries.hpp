// The cache's folders: who holds them, and which go when it is full. Safe from several threads and processes.
#pragma once

#include <filesystem>
#include <string>

namespace fp4check {

// $FP4CHECK_CACHE, else $XDG_CACHE_HOME/fp4check, else ~/.cache/fp4check.
[[nodiscard]] std::filesystem::path cache_directory();

// The folder in it that holds the entries.
[[nodiscard]] std::filesystem::path cache_entries_directory();

// Makes the entry if need be, marks it as used now, and keeps it from being evicted until this process ends.
[[nodiscard]] std::filesystem::path hold_cache_entry(const std::string& name);

// A new entry that goes when this process has ended.
[[nodiscard]] std::filesystem::path hold_temporary_cache_entry();

// Evicts the least recently used entries that nobody holds, until the rest fit in $FP4CHECK_CACHE_MB.
void trim_cache();

// A lock on a file, which the system lets go of when its holder dies.
class FileLock {
 public:
  // `operation` is flock's. The file is made if it is missing.
  FileLock(const std::filesystem::path& path, int operation);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // ENOENT also says that the file was removed before the lock came.
  [[nodiscard]] int error() const { return error_; }

  // Throws CannotCheck unless it is held.
  void require_held() const;

 private:
  int descriptor_ = -1;
  int error_ = 0;
};

}  // namespace fp4check
