// Runs a program and tells of every path that it, or a program that it starts, opens for reading, runs or asks about.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace fp4check {

// `folder` is where a relative path starts, and empty for an absolute one. The program waits until this returns.
using LookupHandler = std::function<void(const std::filesystem::path& folder, const std::string& path)>;

struct TracedRun {
  int status = 0;            // As in CommandResult.
  bool is_complete = false;  // False where the system forbids tracing. The program runs all the same.
};

// For a process with one thread only. The program shares its standard streams, and never outlives it when traced.
[[nodiscard]] TracedRun trace_lookups(const std::vector<std::string>& words, const LookupHandler& on_lookup);

}  // namespace fp4check
