// A temporary folder that goes away even when its process is killed.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string_view>

namespace fp4check {

// True when no shell and no list of nvcc's gives any of its characters a meaning.
[[nodiscard]] bool is_plain_path(std::string_view path);

// Its path is plain. For a process with one thread only: it forks a copy that removes the folder when we end.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int lifeline_ = -1;  // The remover waits for this end of a pipe to close.
  pid_t remover_ = -1;
};

}  // namespace fp4check
