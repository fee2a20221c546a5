// NumPy's .npy container, versions 1 to 3, for arrays of floats.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "weights/safetensors.hpp"

namespace fp4check {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyArray {
  StoredTensor tensor;  // Its dtype is "F16", "F32" or "F64".
  bool fortran_order = false;
  bool big_endian = false;
};

// `bytes` must outlive the result. `name` stands for them in errors.
[[nodiscard]] NpyArray parse_npy(std::span<const std::uint8_t> bytes, const std::string& name);

}  // namespace fp4check
