#include "base/scratch_directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/errors.hpp"
#include "base/subprocess.hpp"

namespace fp4check {
namespace {

// The supervisors of run_command hold the pipe too, so it closes only once the compilers have been ended.
[[noreturn]] void remove_when_closed(int pipe_end, const std::filesystem::path& path) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  char byte = 0;
  while (read(pipe_end, &byte, 1) < 0 && errno == EINTR) {
  }
  // A traced compiler is killed only after its tracer, and may add a last file.
  std::error_code error;
  for (int tries = 0; tries == 0 || (error && tries < 10); ++tries) std::filesystem::remove_all(path, error);
  _exit(EXIT_SUCCESS);
}

}  // namespace

bool is_plain_path(std::string_view path) {
  return std::ranges::all_of(path, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || std::string_view("/._+-").find(c) != std::string::npos;
  });
}

ScratchDirectory::ScratchDirectory() {
  std::string parent = environment_variable("TMPDIR");
  if (!parent.starts_with('/') || !is_plain_path(parent) || access(parent.c_str(), W_OK) != 0) parent = "/tmp";
  std::string name = parent + "/fp4check-build-XXXXXX";
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0 || mkdtemp(name.data()) == nullptr) {
    throw CannotCheck(fmt::format("cannot make a temporary folder in {}: {}", parent, std::strerror(errno)));
  }
  path_ = name;
  remover_ = fork();
  if (remover_ == 0) {
    close(ends[1]);
    remove_when_closed(ends[0], path_);
  }
  if (remover_ > 0) setpgid(remover_, remover_);  // Out of reach of a signal to our whole group.
  close(ends[0]);
  lifeline_ = ends[1];
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  close(lifeline_);
  if (remover_ > 0) waitpid(remover_, nullptr, 0);
}

}  // namespace fp4check
