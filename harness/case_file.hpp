// Saved cases: safetensors files, laid out as docs/findings.md describes.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

struct SavedCase {
  Case calls;
  Contract contract;  // It decides how the outputs are judged.
  std::string kernel;
  std::string property, diagnosis;
  std::vector<std::string> causes;      // Two findings that share one are the same fault.
  std::optional<Sanitizer> sanitizer;   // The tool that it takes to see the fault.
  std::optional<std::string> emulated;  // The architecture, if the emulator saw it.
  std::string kernel_in_tree;           // The kernel's path from the working folder, if it lay there.
};

void save_case(const std::filesystem::path& path, const SavedCase& saved);

// An InputError names the file and what is wrong with it.
[[nodiscard]] SavedCase load_case(const std::filesystem::path& path);
[[nodiscard]] SavedCase parse_case(std::span<const std::uint8_t> bytes, const std::string& name);

}  // namespace fp4check
