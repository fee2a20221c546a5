#include "harness/build/path_aliases.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/scratch_directory.hpp"
#include "base/words.hpp"

namespace fp4check {

namespace fs = std::filesystem;

std::string PathAliases::link_to(const fs::path& path) {
  // The ending keeps one alias from being the start of another.
  const fs::path alias = folder_ / fmt::format("{}.link", aliases_.size());
  fs::create_symlink(fs::absolute(path), alias);
  aliases_.emplace_back(alias, fs::absolute(path));
  return alias;
}

// What does not exist is left alone: it may be a list of several folders.
std::string PathAliases::input(const std::string& path) {
  std::error_code ignored;
  return is_plain_path(path) || !fs::exists(path, ignored) ? path : link_to(path);
}

// Tools replace their output file, so it is the folder that gets the link.
std::string PathAliases::output(const fs::path& path) {
  if (is_plain_path(path.parent_path().native())) return path;
  return link_to(path.parent_path()) / path.filename();
}

// nvcc resolves a source's links, so it gets a real file that includes the link.
void PathAliases::add_source(const fs::path& path, std::vector<std::string>& words) {
  const fs::path wrapper = folder_ / fmt::format("source{}.cu", aliases_.size());
  aliases_.emplace_back(wrapper, fs::absolute(path));
  write_file_atomically(wrapper, fmt::format("#include \"{}\"\n", link_to(path)));
  const std::string neighbours = link_to(fs::absolute(path).parent_path());
  words.insert(words.end(), {"-Xcompiler", "-iquote" + neighbours, wrapper});
}

std::vector<std::string> PathAliases::disguise(const std::vector<std::string>& words) {
  std::vector<std::string> result;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    std::error_code ignored;
    if (const auto folder = take_option(words, i, {"-I", "--include-path"})) {
      result.push_back("-I" + input(*folder));
    } else if (word.starts_with("-I")) {
      result.push_back("-I" + input(word.substr(2)));
    } else if (const auto system_folder = take_option(words, i, {"-isystem", "--system-include"})) {
      result.insert(result.end(), {"-isystem", input(*system_folder)});
    } else if (const auto product = take_option(words, i, {"-o", "--output-file"})) {
      result.insert(result.end(), {"-o", output(*product)});
    } else if (const auto dependencies = take_option(words, i, {"-MF", "--dependency-output"})) {
      result.insert(result.end(), {"-MF", output(*dependencies)});
    } else if (word.ends_with(".cu") && fs::is_regular_file(word, ignored) &&
               !(is_plain_path(word) && is_plain_path(fs::canonical(word).native()))) {
      add_source(word, result);
    } else {
      result.push_back(word);
    }
  }
  return result;
}

std::string PathAliases::restore(std::string text) const {
  for (const auto& [alias, path] : aliases_) text = replace_all(text, alias, path);
  return text;
}

}  // namespace fp4check
