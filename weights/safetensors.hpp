// The safetensors container: saved cases and model weights.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace fp4check {

struct StoredTensor {
  std::string dtype;  // As the format spells it: "U8", "F8_E4M3", "F32", ...
  std::vector<std::int64_t> shape;
  std::span<const std::uint8_t> bytes;
};

struct TensorFile {
  std::map<std::string, std::string> metadata;
  std::map<std::string, StoredTensor> tensors;
  std::shared_ptr<const void> storage;  // Keeps the bytes of a file that was read alive.
};

// For messages, such as "F32 [3, 4]".
[[nodiscard]] std::string describe_tensor(std::string_view dtype, std::span<const std::int64_t> shape);

// Throws an InputError if this is the text that Git LFS leaves in place of a file.
void refuse_lfs_pointer(std::string_view file);

// Maps the file and checks its header. An InputError names the file, the tensor and the cause.
[[nodiscard]] TensorFile read_safetensors(const std::filesystem::path& path);

// The same for bytes in memory, which must outlive the result. `name` stands for them in errors.
[[nodiscard]] TensorFile parse_safetensors(std::span<const std::uint8_t> bytes, const std::string& name);

// Writes atomically; see write_file_atomically.
void write_safetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace fp4check
