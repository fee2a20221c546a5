#include "base/subprocess.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <sstream>
#include <string_view>

#include "base/errors.hpp"
#include "base/files.hpp"

namespace fp4check {
namespace {

constexpr timespec kPollInterval{.tv_sec = 0, .tv_nsec = 50'000'000};
constexpr int kPollsBeforeKill = 20;  // Time to pass SIGTERM on, for a program such as ninja that makes its own groups.
constexpr int kCannotExecute = 127;

std::string text_from_start(const Descriptor& file) {
  std::string text(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0), '\0');
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

// A signal on a parent's death reaches only the child, and a compiler driver has children of its own. So the program
// runs in a process group whose leader does nothing but watch our parent. This runs after a fork in a process that
// may have threads, so it makes system calls only.
[[noreturn]] void supervise(pid_t parent, const char* program, char** words, char** environment, int output) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  setpgid(0, 0);
  signal(SIGCHLD, SIG_DFL);
  signal(SIGTERM, SIG_DFL);
  sigemptyset(&signals);

  const pid_t child = fork();
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    const int copy = fcntl(output, F_DUPFD_CLOEXEC, 3);  // `output` may itself be one of the standard three.
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(copy, STDOUT_FILENO);
    dup2(copy, STDERR_FILENO);
    execve(program, words, environment);
  }
  if (child <= 0) _exit(kCannotExecute);

  sigaddset(&signals, SIGCHLD);
  int status = 0;
  while (getppid() == parent) {
    if (waitpid(child, &status, WNOHANG) == child) _exit(shell_status(status));
    sigtimedwait(&signals, nullptr, &kPollInterval);
  }
  kill(-getpid(), SIGTERM);
  for (int poll = 0; poll < kPollsBeforeKill && waitpid(child, &status, WNOHANG) == 0; ++poll) {
    sigtimedwait(&signals, nullptr, &kPollInterval);
  }
  kill(-getpid(), SIGKILL);
  _exit(EXIT_FAILURE);
}

bool is_executable(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!changes.contains(std::string(text.substr(0, text.find('='))))) entries.emplace_back(text);
  }
  for (const auto& [name, value] : changes) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> word_pointers_of(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

int shell_status(int status) { return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status); }

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_executable(name) ? name : "";
  std::istringstream folders(environment_variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (is_executable(path)) return path;
  }
  return "";
}

CommandResult run_command(const Command& command) {
  const std::string& name = command.words.at(0);
  const std::string program = find_program(name);
  if (program.empty()) throw CannotCheck(fmt::format("cannot run {}: there is no such program", name));
  const std::vector<std::string> environment = environment_with(command.environment);
  std::vector<char*> word_pointers = word_pointers_of(command.words);
  std::vector<char*> environment_pointers = word_pointers_of(environment);
  const auto failure = [&] { return CannotCheck(fmt::format("cannot run {}: {}", name, std::strerror(errno))); };

  // A file in memory, not a pipe: reading it never waits for a stray process that still holds it open.
  const Descriptor output(memfd_create("fp4check-output", MFD_CLOEXEC));
  if (output.get() < 0) throw failure();
  const pid_t self = getpid();
  const pid_t supervisor = fork();
  if (supervisor < 0) throw failure();
  if (supervisor == 0) {
    supervise(self, program.c_str(), word_pointers.data(), environment_pointers.data(), output.get());
  }
  int status = 0;
  while (waitpid(supervisor, &status, 0) < 0) {
    if (errno != EINTR) throw failure();
  }
  return {.status = shell_status(status), .output = text_from_start(output)};
}

}  // namespace fp4check
