// cuTensorMapEncodeTiled, with the refusals that cuda.h documents for it.
#include <cuda.h>

#include "ptx/emulator/machine/tensor_map.hpp"
#include "ptx/emulator/runtime/api.hpp"

namespace fp4check::ptx::emulator {
namespace {

void require_of_map(bool condition, const char* rule) {
  if (!condition) throw Refusal{cudaErrorInvalidValue, std::string("a tensor map breaks this rule: ") + rule};
}

void set_type(TensorMap& map, CUtensorMapDataType type, CUtensorMapFloatOOBfill filling) {
  // The driver alone has f64 and bf16 before the f32 that flushes to zero.
  constexpr auto kNumbers = std::to_array<U32>({0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8, 11, 12, 13, 14, 15});
  require_of_map(static_cast<U32>(type) < kNumbers.size(), "the type is a CUtensorMapDataType");
  map.type = TensorMap::type_numbered(kNumbers.at(type));
  map.fills_with_nan = filling != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  require_of_map(!map.fills_with_nan || (type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16 && map.bits() >= 16),
                 "only floats are filled with NaN");
}

void require_valid(const TensorMap& map) {
  const U32 alignment = map.is_widened() ? 32 : 16;
  require_of_map(map.address % alignment == 0, "the address is a multiple of 16, or of 32 for a padded type");
  for (U32 axis = 0; axis < map.rank; ++axis) {
    require_of_map(map.sizes[axis] >= 1 && map.sizes[axis] <= U64{1} << 32, "each size is from 1 to 2^32");
    require_of_map(map.strides[axis] % alignment == 0 && map.strides[axis] < U64{1} << 40,
                   "each stride is below 2^40 and a multiple of 16, or of 32 for a padded type");
  }
  require_of_map(map.bits() != 4 || map.sizes[0] % 2 == 0, "a packed type has an even inner size");
  require_of_map(!map.is_widened() || (map.sizes[0] % 128 == 0 && map.box[0] == 128),
                 "a padded type has an inner box of 128, and an inner size that is a multiple of that");
  const U32 inner_bits = map.box[0] * (map.is_widened() ? 8 : map.bits());
  require_of_map(inner_bits % 128 == 0, "the inner box is a multiple of 16 bytes");
  require_of_map(map.swizzle_bytes() == 16 || inner_bits / 8 <= map.swizzle_bytes(),
                 "the inner box is no wider than the swizzle");
}

}  // namespace
}  // namespace fp4check::ptx::emulator

using namespace fp4check::ptx::emulator;

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): CUDA's names.
CUresult cuTensorMapEncodeTiled(CUtensorMap* encoded, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion /*promotion*/, CUtensorMapFloatOOBfill filling) {
  return static_cast<CUresult>(serve([&](Runtime& runtime) {
    require(runtime.chip().architecture >= 90, cudaErrorNotSupported, "tensor maps need sm_90");
    require_of_map(reinterpret_cast<U64>(encoded) % 64 == 0, "the map itself lies at a multiple of 64");
    require_of_map(rank >= 1 && rank <= TensorMap::kMostRank, "the rank is from 1 to 5");
    if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || swizzle > CU_TENSOR_MAP_SWIZZLE_128B)
      throw fp4check::ptx::Unsupported("a tensor map that is interleaved, or swizzled in atoms of more than 16 bytes");
    TensorMap map{.address = reinterpret_cast<U64>(address), .rank = rank, .swizzle = static_cast<U32>(swizzle)};
    set_type(map, type, filling);
    for (U32 axis = 0; axis < rank; ++axis) {
      require_of_map(box[axis] >= 1 && box[axis] <= 256, "each side of the box is from 1 to 256");
      require_of_map(steps[axis] >= 1 && steps[axis] <= 8, "each element stride is from 1 to 8");
      if (axis > 0 && steps[axis] > 1) throw fp4check::ptx::Unsupported("a tensor map with element strides");
      map.sizes[axis] = sizes[axis];
      map.strides[axis] = axis == 0 ? 0 : strides[axis - 1];
      map.box[axis] = box[axis];
    }
    require_valid(map);
    map.write_to(reinterpret_cast<U8*>(encoded));
  }));
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
