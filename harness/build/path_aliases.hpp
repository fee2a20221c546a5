// nvcc pastes paths into shell commands and splits them at commas. So it is given links with plain names instead.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace fp4check {

class PathAliases {
 public:
  // The links are made in `folder`, whose own path must be plain.
  explicit PathAliases(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The command line with an alias for each source, include folder and output whose path is not plain.
  [[nodiscard]] std::vector<std::string> disguise(const std::vector<std::string>& words);

  // Puts the real paths back into a message.
  [[nodiscard]] std::string restore(std::string text) const;

 private:
  std::string link_to(const std::filesystem::path& path);
  std::string input(const std::string& path);
  std::string output(const std::filesystem::path& path);
  void add_source(const std::filesystem::path& path, std::vector<std::string>& words);

  std::filesystem::path folder_;
  std::vector<std::pair<std::string, std::string>> aliases_;  // An alias, and the path that it stands for.
};

}  // namespace fp4check
