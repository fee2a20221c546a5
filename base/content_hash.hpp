// Names for contents: 32 hexadecimal digits.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fp4check {

// Depends on every byte, and on where each part ends.
[[nodiscard]] std::string content_hash(const std::vector<std::string>& parts);

// "unreadable" unless it is a regular file that can be read.
[[nodiscard]] std::string file_hash(const std::filesystem::path& path);

}  // namespace fp4check
