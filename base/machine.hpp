// This computer's processor, memory, processes and clock.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <map>
#include <string>
#include <vector>

namespace fp4check {

[[nodiscard]] std::string processor_name();
[[nodiscard]] int usable_cores();
// The machine's, or what a ulimit leaves of it.
[[nodiscard]] std::int64_t host_memory_bytes();

// Such as "ulimit -v 8000000". Empty if no ulimit bounds the memory of a process.
[[nodiscard]] std::string memory_limits();
// Its message, followed by those limits, under which any step may fail in words of its own.
[[nodiscard]] std::string with_memory_limits(const std::exception& error);

// For each process, the fields of proc_pid_stat(5) that follow its name.
[[nodiscard]] std::map<pid_t, std::vector<std::string>> process_table();

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fp4check
