// The file in which builds list the instructions that they rewrote, one name a line.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fp4check {

// The environment of the nvcc stand-in.
inline constexpr const char* kLoweringLogVariable = "FP4CHECK_LOWERING_LOG";
inline constexpr const char* kGpuArchitectureVariable = "FP4CHECK_GPU_ARCH";

// Several processes may append at once. An empty path is no log.
void append_to_lowering_log(const std::filesystem::path& log, const std::vector<std::string>& names);

// Sorted, each name once. A log that does not exist is empty.
[[nodiscard]] std::vector<std::string> read_lowering_log(const std::filesystem::path& log);

}  // namespace fp4check
