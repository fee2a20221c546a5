// One folder for each way of building a source. It remembers which files the last build read, and what they held.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/toolchain/kernel_build.hpp"

namespace fp4check {

// 32 hexadecimal digits that depend on every byte, and on where each part ends.
[[nodiscard]] std::string content_hash(const std::vector<std::string>& parts);

// Holds the entry's lock while it lives, so a second process waits and then finds the first one's library.
class CacheEntry {
 public:
  // A header that appears in one of `search_dirs` could hide one that the build used, so that ends its validity too.
  CacheEntry(std::filesystem::path folder, std::vector<std::filesystem::path> search_dirs);
  CacheEntry(const CacheEntry&) = delete;
  CacheEntry& operator=(const CacheEntry&) = delete;
  ~CacheEntry();

  [[nodiscard]] std::optional<BuiltKernel> find() const;

  // An empty folder to build in. What a killed build left there is removed.
  [[nodiscard]] std::filesystem::path begin_build();

  // Moves the library out of that folder. With no `inputs`, the next run builds again.
  [[nodiscard]] BuiltKernel store(const BuiltKernel& built, const std::vector<std::string>& inputs);

 private:
  [[nodiscard]] std::string fingerprint(const std::vector<std::string>& inputs) const;

  std::filesystem::path folder_;
  std::vector<std::filesystem::path> search_dirs_;
  std::filesystem::file_time_type build_start_;
  int lock_ = -1;
};

}  // namespace fp4check
