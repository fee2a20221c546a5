// Runs another program to its end, with no shell in between.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace fp4check {

struct Command {
  std::vector<std::string> words;                  // The program, which is looked for in PATH, and its arguments.
  std::map<std::string, std::string> environment;  // Set on top of this process's own.
};

struct CommandResult {
  int status = 0;      // The exit status, or 128 + the signal that ended it.
  std::string output;  // Its standard output and error, as they were written. Its standard input is empty.
};

// If this process ends first, in any way, the program and those that it started are ended too.
// Throws CannotCheck when the program cannot be started. Safe to call from several threads.
[[nodiscard]] CommandResult run_command(const Command& command);

// The path of an executable, looked for in PATH unless the name holds a slash. Empty when there is none.
[[nodiscard]] std::string find_program(const std::string& name);

// This process's variables with these changes, each as NAME=VALUE.
[[nodiscard]] std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes);

// As execve takes them.
[[nodiscard]] std::vector<char*> word_pointers_of(const std::vector<std::string>& words);

// From waitpid's status to that of a CommandResult.
[[nodiscard]] int shell_status(int status);

// Empty when the variable is not set.
[[nodiscard]] std::string environment_variable(const char* name);

}  // namespace fp4check
