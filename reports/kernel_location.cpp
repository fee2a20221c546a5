#include "reports/kernel_location.hpp"

#include <algorithm>

#include "base/files.hpp"

namespace fp4check::reports {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// The file as a KERNEL operand, or nothing if it is no file of the current tree, as when a link leads out of it.
std::vector<std::string> file_in_tree(const fs::path& path) {
  if (!is_there(path) || !path_within(path, ".")) return {};
  const std::string name = path.is_absolute() ? path_in_tree(path) : path.string();
  return {find_built_in(name) ? "./" + name : name};
}

// Whether the record was saved from `root`: it, or the file that it is a copy of, lies where a run there would put it.
bool was_saved_from(const fs::path& root, const fs::path& record) {
  const std::optional<fs::path> copied = path_within(record, ".");
  return is_there(root / kDefaultCaseFolder / record.filename()) || (copied && is_there(root / *copied));
}

// Any folder above the file may have been the top of its tree.
std::vector<std::string> kernels_by_ending(const fs::path& file, const fs::path& record) {
  std::vector<std::string> kernels;
  for (fs::path root = file; root.has_relative_path();) {
    root = root.parent_path();
    const fs::path ending = file.lexically_relative(root);
    if (was_saved_from(root, record)) return file_in_tree(ending);
    std::ranges::move(file_in_tree(ending), std::back_inserter(kernels));
  }
  // While the file is still in its place, its bare name does not make another file a copy of it.
  const bool is_namesake = kernels.size() == 1 && is_same_file(kernels.front(), file.filename()) && is_there(file) &&
                           !is_same_file(file.parent_path(), record.parent_path()) &&
                           !is_same_file(file.parent_path(), resolved_path(record).parent_path().parent_path());
  return is_namesake ? std::vector<std::string>() : kernels;
}

}  // namespace

std::optional<BuiltIn> find_built_in(const std::string& name) {
  const std::vector<BuiltIn> kernels = built_in_kernels();
  const auto found = std::ranges::find(kernels, name, &BuiltIn::name);
  return found == kernels.end() ? std::nullopt : std::optional(*found);
}

std::string lasting_name(const std::string& kernel) {
  return find_built_in(kernel) ? kernel : fs::absolute(kernel).lexically_normal().string();
}

KernelLocation location_of(const SavedCase& saved, const fs::path& path) {
  return {saved.kernel, saved.kernel_in_tree, path};
}

std::string path_in_tree(const std::string& kernel) {
  return find_built_in(kernel) ? "" : path_within(kernel, ".").value_or("").string();
}

std::vector<std::string> kernels_at(const KernelLocation& location) {
  if (find_built_in(location.lasting_name)) return {location.lasting_name};
  if (std::vector<std::string> itself = file_in_tree(location.lasting_name); !itself.empty()) return itself;
  if (!location.in_tree.empty()) return file_in_tree(location.in_tree);
  const fs::path file = fs::path(location.lasting_name).lexically_normal();
  // A file that is missing from this very tree has no copy in it.
  if (!file.is_absolute() || path_within(file, ".")) return {};
  return kernels_by_ending(file, location.record);
}

bool is_same_kernel(const KernelLocation& location, const std::string& kernel) {
  if (find_built_in(kernel) || find_built_in(location.lasting_name)) return kernel == location.lasting_name;
  if (is_same_file(kernel, location.lasting_name)) return true;
  // A tree that was moved leaves nothing behind, and one that was copied brings the record along.
  if (is_there(location.lasting_name) && !path_within(location.record, ".")) return false;
  const std::vector<std::string> found = kernels_at(location);
  return found.size() == 1 && is_same_file(found.front(), kernel);
}

bool can_mean(const std::string& kernel, const std::string& lasting_name) {
  std::string ending = fs::path(kernel).lexically_normal().string();
  while (ending.starts_with("../")) ending.erase(0, 3);
  return lasting_name == ending || lasting_name.ends_with("/" + ending);
}

}  // namespace fp4check::reports
