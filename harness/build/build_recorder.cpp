#include "harness/build/build_recorder.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <unordered_set>

#include "base/files.hpp"
#include "base/scratch_directory.hpp"
#include "harness/build/build_inputs.hpp"
#include "harness/build/lookup_tracer.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

class InputRecorder {
 public:
  InputRecorder(const fs::path& scratch, const fs::path& own_folder)
      : scratch_(scratch), ignored_{scratch, own_folder, fs::canonical(own_folder), "/proc", "/sys"} {}

  void add(const fs::path& folder, const std::string& path) {
    const std::string whole = without_alias(folder.empty() ? path : (folder / path).string());
    if (!seen_.insert(folder.empty() ? whole : folder.string() + '\0' + path).second || is_ignored(whole)) return;
    if (folder != working_folder_) return inputs_.push_back(look_at(whole));
    // The loader and the compilers try relative paths in vain, and that must not tie every build to one folder.
    inputs_.push_back(look_at(path));
    if (!inputs_.back().content.empty() && path != ".") inputs_.push_back(look_at("/proc/self/cwd"));
  }

  [[nodiscard]] const std::vector<BuildInput>& inputs() const { return inputs_; }

 private:
  // The nvcc stand-in reaches awkward paths through links among the temporary files.
  std::string without_alias(const std::string& path) const {
    if (!is_within(path, scratch_)) return path;
    for (std::size_t end = scratch_.size(); end != std::string::npos;) {
      end = path.find('/', end + 1);
      std::error_code is_no_link;
      const fs::path target = fs::read_symlink(path.substr(0, end), is_no_link);
      if (!is_no_link) return target.string() + path.substr(std::min(end, path.size()));
    }
    return path;
  }

  // Resolving a path asks about each folder on the way to it.
  bool is_ignored(const std::string& path) const {
    return std::ranges::any_of(ignored_, [&](const std::string& folder) {
      return is_within(path, folder) || (is_within(folder, path) && !fs::is_symlink(path));
    });
  }

  std::string scratch_;
  std::vector<std::string> ignored_;
  fs::path working_folder_ = fs::current_path();
  std::unordered_set<std::string> seen_;
  std::vector<BuildInput> inputs_;
};

}  // namespace

int record_build(const std::vector<std::string>& words, const fs::path& own_folder, const fs::path& list) {
  const ScratchDirectory scratch;
  const fs::path temporary = fs::canonical(scratch.path());
  setenv("TMPDIR", temporary.c_str(), 1);
  InputRecorder recorder(temporary, own_folder);
  const TracedRun run =
      trace_lookups(words, [&](const fs::path& folder, const std::string& path) { recorder.add(folder, path); });
  if (run.is_complete) write_file_atomically(list, inputs_to_text(recorder.inputs()));
  return run.status;
}

}  // namespace fp4check
