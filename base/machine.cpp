#include "base/machine.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <new>

#include "base/words.hpp"

namespace fp4check {
namespace {

// In bytes, by the flag of ulimit.
std::vector<std::pair<char, rlim_t>> finite_memory_limits() {
  std::vector<std::pair<char, rlim_t>> limits;
  for (const auto& [flag, resource] : {std::pair('v', RLIMIT_AS), std::pair('d', RLIMIT_DATA)}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) limits.emplace_back(flag, limit.rlim_cur);
  }
  return limits;
}

}  // namespace

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::int64_t host_memory_bytes() {
  rlim_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const auto& [flag, limit] : finite_memory_limits()) bytes = std::min(bytes, limit);
  return static_cast<std::int64_t>(bytes);
}

std::string memory_limits() {
  std::string flags;
  for (const auto& [flag, limit] : finite_memory_limits()) flags += fmt::format(" -{} {}", flag, limit / 1024);
  return flags.empty() ? "" : "ulimit" + flags;
}

std::string with_memory_limits(const std::exception& error) {
  const std::string message = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
  const std::string limits = memory_limits();
  return limits.empty() ? message : fmt::format("{} (memory is limited by `{}`)", message, limits);
}

std::map<pid_t, std::vector<std::string>> process_table() {
  std::map<pid_t, std::vector<std::string>> table;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    std::string line;
    std::getline(std::ifstream(entry.path() / "stat"), line, '\0');
    if (pid_t process = 0; std::from_chars(line.data(), line.data() + line.size(), process).ec == std::errc())
      table[process] = split_words(line.substr(line.rfind(')') + 1), " ");
  }
  return table;
}

}  // namespace fp4check
