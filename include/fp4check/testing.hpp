// Checks a kernel from GoogleTest. Link the CMake target fp4check::testing, and write:
//   EXPECT_TRUE(fp4check::passes("my_kernel.cu"));
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#ifndef FP4CHECK_COMMAND
#error "Link the CMake target fp4check::testing, or define FP4CHECK_COMMAND as the quoted path of fp4check."
#endif

namespace fp4check {
namespace detail {

struct CommandResult {
  int exit_status;  // -1 if it did not start, or did not end by itself.
  std::string output;
};

inline CommandResult system_failure(const std::string& doing, int error) {
  return {-1, "cannot " + doing + ": " + std::generic_category().message(error) + "\n"};
}

inline std::string read_to_end(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (;;) {
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return text;
    if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

// No shell is involved, so every word arrives as it is.
inline CommandResult run_command(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("open a pipe", errno);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  const std::string output = read_to_end(ends[0]);
  close(ends[0]);
  if (error != 0) return system_failure("run " + words[0], error);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return system_failure("wait for " + words[0], errno);
  }
  if (WIFEXITED(status)) return {WEXITSTATUS(status), output};
  return {-1, output + words[0] + " was ended by signal " + std::to_string(WTERMSIG(status)) + "\n"};
}

}  // namespace detail

// Runs `fp4check check KERNEL FLAGS...`. The result carries the report, with the shrunk case of each finding.
// A kernel that could not be checked also fails the current test by itself, so that EXPECT_FALSE cannot take a
// missing GPU or a mistyped path for a caught bug.
[[nodiscard]] inline ::testing::AssertionResult passes(const std::filesystem::path& kernel,
                                                       const std::vector<std::string>& flags = {}) {
  const std::string name = kernel.string();
  std::vector<std::string> words{FP4CHECK_COMMAND, "check", name[0] == '-' ? "./" + name : name};
  words.insert(words.end(), flags.begin(), flags.end());
  const detail::CommandResult result = detail::run_command(std::move(words));
  if (result.exit_status == 0) return ::testing::AssertionSuccess() << "\n" << result.output;
  if (result.exit_status == 1) return ::testing::AssertionFailure() << "\n" << result.output;
  ADD_FAILURE() << "fp4check could not check " << name << ":\n" << result.output;
  return ::testing::AssertionFailure() << "it could not be checked";
}

}  // namespace fp4check
