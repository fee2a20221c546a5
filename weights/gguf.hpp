// The GGUF container of ggml and llama.cpp, versions 2 and 3, little-endian.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "weights/safetensors.hpp"

namespace fp4check {

inline constexpr std::string_view kGgufMagic = "GGUF";

struct GgufFile {
  // Shapes count elements and have the slowest axis first. A dtype is ggml's name: "BF16", "MXFP4", "Q4_K". The size
  // of an unknown type is unknown too, so such a tensor has its first byte alone.
  std::map<std::string, StoredTensor> tensors;
  std::int64_t shards = 1;  // Of the whole model.
};

// `bytes` must outlive the result. `name` stands for them in errors.
[[nodiscard]] GgufFile parse_gguf(std::span<const std::uint8_t> bytes, const std::string& name);

}  // namespace fp4check
