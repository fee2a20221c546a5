// Learns a build's inputs by watching it, so that nothing here has to know what a flag means.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fp4check {

// Returns the build's exit status. Writes its inputs to `list` unless some of them went unseen. The build's temporary
// files are no inputs, nor is anything in `own_folder`. For a process with one thread only.
[[nodiscard]] int record_build(const std::vector<std::string>& words, const std::filesystem::path& own_folder,
                               const std::filesystem::path& list);

}  // namespace fp4check
