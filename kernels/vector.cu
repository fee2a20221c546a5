// `vector`: 32-byte loads with L2 hints, and sfb decoded in shared memory. The main loop knows only whole, aligned
// pieces; whatever else the full contract allows is repacked first.
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstdint>

#include "common/arguments.hpp"
#include "common/bands.cuh"
#include "common/half_dot.cuh"
#include "common/launch.cuh"
#include "common/pieces.cuh"
#include "common/reduce.cuh"
#include "vector/repack.cuh"
#include "vector/wide_load.cuh"

namespace fp4check::kernels {
namespace {

constexpr int kWarps = 4;
constexpr int kWarpRows = 4;
constexpr int kThreads = kWarps * kWarpSize;
constexpr int kPanelPieces = 256;  // The part of a row for which shared memory holds sfb.

struct alignas(16) PieceScales {
  float2 chunks[2];
};

// The pieces from `first` up to `end`.
struct Panel {
  int first, end;
};

__device__ void stage_scales(const fp4check_gemv_args& args, std::int64_t batch, Panel panel, PieceScales* scales) {
  const std::uint8_t* sfb = row_start(args.sfb, 0, batch, 0);
#pragma unroll 1
  for (int piece = panel.first + static_cast<int>(threadIdx.x); piece < panel.end; piece += kThreads) {
    const std::uint32_t word = load_scale_word(args.sfb, sfb, piece, static_cast<int>(args.k));
    scales[piece - panel.first] = {{decode_scale_pair(word), decode_scale_pair(word >> 16)}};
  }
}

// The rows of one warp.
class Rows {
 public:
  __device__ Rows(const fp4check_gemv_args& args, const Band& band, int first)
      : b_(reinterpret_cast<const WidePiece*>(row_start(args.b, 0, band.batch, 0))),
        word_stride_(word_stride(args.sfa)) {
    const int blocks = ceil_div(static_cast<int>(args.k), kBlockSize);
#pragma unroll
    for (int i = 0; i < kWarpRows; ++i) {
      a_[i] = reinterpret_cast<const WidePiece*>(row_start(args.a, band.row(first + i), band.batch, 0));
      sfa_[i] = row_start(args.sfa, band.row(first + i), band.batch, blocks);
    }
  }

  __device__ void add_piece(int piece, PieceScales b_scales, float (&sums)[kWarpRows]) const {
    WidePiece a[kWarpRows];
    std::uint32_t words[kWarpRows];
#pragma unroll
    for (int i = 0; i < kWarpRows; ++i) {
      a[i] = load_once(a_[i] + piece);
      words[i] = __ldg(reinterpret_cast<const std::uint32_t*>(sfa_[i] + piece * word_stride_));
    }
    const WidePiece b = load_cached(b_ + piece);
#pragma unroll
    for (int chunk = 0; chunk < 2; ++chunk) {
      const VectorChunk vector(b.chunks[chunk], b_scales.chunks[chunk]);
#pragma unroll
      for (int i = 0; i < kWarpRows; ++i) {
        sums[i] = vector.add_product(a[i].chunks[chunk], decode_scale_pair(scales_of_chunk(words[i], chunk)), sums[i]);
      }
    }
  }

 private:
  const WidePiece* a_[kWarpRows];
  const std::uint8_t* sfa_[kWarpRows];
  const WidePiece* b_;
  std::int64_t word_stride_;
};

__global__ void __launch_bounds__(kThreads, 4) vector_gemv(const fp4check_gemv_args args, const Bands bands) {
  __shared__ PieceScales b_scales[kPanelPieces];
  const auto lane = static_cast<int>(threadIdx.x % kWarpSize);
  const auto first_row = static_cast<int>(threadIdx.x / kWarpSize * kWarpRows);
  const int pieces = ceil_div(static_cast<int>(args.k), kWordColumns);
  for (std::int64_t index = blockIdx.x; index < bands.count(); index += gridDim.x) {
    const Band band = bands[index];
    const Rows rows(args, band, first_row);
    float sums[kWarpRows]{};
    for (int first = 0; first < pieces; first += kPanelPieces) {
      const Panel panel{first, min(first + kPanelPieces, pieces)};
      stage_scales(args, band.batch, panel, b_scales);
      __syncthreads();
#pragma unroll 1
      for (int piece = first + lane; piece < panel.end; piece += kWarpSize) {
        rows.add_piece(piece, b_scales[piece - first], sums);
      }
      __syncthreads();
    }
    const float sum = sum_four_rows<kWarpSize>(sums, lane);
    if (lane < kWarpRows) band.store(args, first_row + lane, sum);
  }
}

cudaError_t launch(fp4check_gemv_args args) {
  auto* stream = static_cast<cudaStream_t>(args.stream);
  Repacker repacker;
  cudaError_t error = repacker.repack_awkward(args);
  if (error == cudaSuccess) {
    const Bands bands(args, kWarps * kWarpRows);
    vector_gemv<<<bands.grid(), kThreads, 0, stream>>>(args, bands);
    error = cudaGetLastError();
  }
  const cudaError_t release_error = repacker.release(stream);
  return error != cudaSuccess ? error : release_error;
}

}  // namespace
}  // namespace fp4check::kernels

const char* fp4check_contract() {
  return R"(
accumulate = "fp32"
nan_scales = true
signed_scales = true
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  using namespace fp4check::kernels;
  const auto valid = read_gemv_arguments(args);
  return valid ? status_of(launch(*valid)) : FP4CHECK_REFUSED;
}
