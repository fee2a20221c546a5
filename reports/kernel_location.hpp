// Finds the kernel that a stored file names, after the checkout may have been copied or moved. The current tree is the
// working folder and all below it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/build/kernel_source.hpp"
#include "harness/case_file.hpp"

namespace fp4check::reports {

inline constexpr const char* kDefaultCaseFolder = "fp4check-cases";

[[nodiscard]] std::optional<BuiltIn> find_built_in(const std::string& name);

// A name that still means this kernel from another folder.
[[nodiscard]] std::string lasting_name(const std::string& kernel);

struct KernelLocation {
  std::string lasting_name;      // A built-in name, or an absolute path.
  std::string in_tree;           // Its path in the tree of that run. Empty if it lay outside, or was not recorded.
  std::filesystem::path record;  // The case or report that says so.
};

[[nodiscard]] KernelLocation location_of(const SavedCase& saved, const std::filesystem::path& path);

// Empty for a built-in kernel, and for a file outside the current tree.
[[nodiscard]] std::string path_in_tree(const std::string& kernel);

// The built-in kernel or the files of the current tree that it can mean. Only a single one is an answer.
[[nodiscard]] std::vector<std::string> kernels_at(const KernelLocation& location);

// Whether it is this kernel, and not merely one with the same name in another folder.
[[nodiscard]] bool is_same_kernel(const KernelLocation& location, const std::string& kernel);

// Whether `kernel`, as it was typed in some working folder, can have meant `lasting_name`.
[[nodiscard]] bool can_mean(const std::string& kernel, const std::string& lasting_name);

}  // namespace fp4check::reports
