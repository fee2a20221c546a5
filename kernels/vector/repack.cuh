// Copies of the tensors that wide loads cannot read: dense, aligned, and filled with zeros up to a whole piece.
//
// A copy is allocated, written and freed in the order of the caller's stream. So it sees what earlier work wrote, a
// graph can capture it, and nothing of it outlives the call.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "../common/pieces.cuh"
#include "wide_load.cuh"

namespace fp4check::kernels {

inline constexpr int kRepackThreads = 256;

// A thread moves one unit: a block of values as a uint2, or a word of scales.
template <typename Unit>
static __global__ void __launch_bounds__(kRepackThreads)
    repack(const fp4check_tensor source, std::int64_t rows, int k, int row_units, std::int64_t units, Unit* copy) {
  const std::int64_t first = std::int64_t{blockIdx.x} * kRepackThreads + threadIdx.x;
  for (std::int64_t index = first; index < units; index += std::int64_t{gridDim.x} * kRepackThreads) {
    const std::int64_t line = index / row_units;
    const auto unit = static_cast<int>(index - line * row_units);
    const std::int64_t batch = line / rows;
    const std::uint8_t* row = row_start(source, line - batch * rows, batch, ceil_div(k, kBlockSize));
    if constexpr (sizeof(Unit) == kBlockBytes) {
      copy[index] = load_block_or_zeros(row, source.col_stride, unit, k);
    } else {
      copy[index] = load_scale_word(source, row, unit, k);
    }
  }
}

// Owns the copies of one call.
class Repacker {
 public:
  // Points the awkward ones among a, b and sfa at copies. Call `release` afterwards, even if this fails.
  cudaError_t repack_awkward(fp4check_gemv_args& args) {
    cudaError_t error = repack_if_awkward<uint2, sizeof(WidePiece)>(args, args.a, args.m);
    if (error == cudaSuccess) error = repack_if_awkward<uint2, sizeof(WidePiece)>(args, args.b, 1);
    if (error == cudaSuccess) error = repack_if_awkward<std::uint32_t, kTileColumns>(args, args.sfa, args.m);
    return error;
  }

  // The memory goes back once the work that is already on the stream has ended.
  cudaError_t release(cudaStream_t stream) {
    cudaError_t first_error = cudaSuccess;
    while (count_ > 0) {
      const cudaError_t error = cudaFreeAsync(copies_[--count_], stream);
      if (first_error == cudaSuccess) first_error = error;
    }
    return first_error;
  }

 private:
  template <typename Unit, int PieceBytes>
  cudaError_t repack_if_awkward(const fp4check_gemv_args& args, fp4check_tensor& tensor, std::int64_t rows) {
    constexpr std::int64_t kMaxGrid = 1 << 16;
    constexpr int kUnitBytes = sizeof(Unit);
    if (args.k % kWordColumns == 0 && has_aligned_pieces(tensor, rows, args.l, PieceBytes)) return cudaSuccess;

    const std::int64_t row_bytes = ceil_div(args.k, kWordColumns) * PieceBytes;
    const std::int64_t batches = tensor.batch_stride == 0 ? 1 : args.l;  // A broadcast stays one.
    if (rows * batches > std::numeric_limits<std::int64_t>::max() / row_bytes) return cudaErrorMemoryAllocation;
    const std::int64_t bytes = batches * rows * row_bytes;
    auto* stream = static_cast<cudaStream_t>(args.stream);
    void* copy = nullptr;
    const cudaError_t error = cudaMallocAsync(&copy, static_cast<std::size_t>(bytes), stream);
    if (error != cudaSuccess) {
      static_cast<void>(cudaGetLastError());  // Or the next call would report it.
      return error;
    }
    copies_[count_++] = copy;

    const std::int64_t units = bytes / kUnitBytes;
    const auto grid = static_cast<unsigned>(std::min(ceil_div(units, kRepackThreads), kMaxGrid));
    repack<<<grid, kRepackThreads, 0, stream>>>(tensor, rows, static_cast<int>(args.k),
                                                static_cast<int>(row_bytes / kUnitBytes), units,
                                                static_cast<Unit*>(copy));
    tensor = {copy, tensor.type, FP4CHECK_LINEAR, row_bytes, 1, batches == 1 ? 0 : rows * row_bytes};
    return cudaGetLastError();
  }

  void* copies_[3]{};
  int count_ = 0;
};

}  // namespace fp4check::kernels
