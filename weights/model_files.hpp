// Finds the tensors behind a path: a .npy, safetensors or GGUF file, an index of shards, or a model's folder.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "weights/safetensors.hpp"

namespace fp4check {

struct ModelFile {
  std::string path;
  std::map<std::string, std::string> metadata;
  std::shared_ptr<const void> mapping;
  bool is_npy = false, is_gguf = false, fortran_order = false, big_endian = false;
};

struct ModelTensor : StoredTensor {
  std::string name;  // That of a .npy array is its file's, without the extension.
  std::shared_ptr<const ModelFile> file;

  // "model.safetensors: tensor 'w' (F32 [3, 4])", which opens a message.
  [[nodiscard]] std::string subject() const;
  // The bytes of one of `count` equal parts.
  std::span<const std::uint8_t> part(std::int64_t index, std::int64_t count) const {
    return bytes.subspan(index * (bytes.size() / count), bytes.size() / count);
  }
};

using Model = std::map<std::string, ModelTensor>;

// Null if there is none, or the name is empty.
[[nodiscard]] const ModelTensor* find_tensor(const Model& model, const std::string& name);

// Whether a model's folder would be read for a file of this name.
[[nodiscard]] bool is_part_of_model(const std::filesystem::path& file);

// Maps the files and reads their headers alone.
[[nodiscard]] Model open_model(const std::filesystem::path& path);

}  // namespace fp4check
