// The planted GPU kernels for MXFP4 weights and 16-bit tokens.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <string>

#include "tests/faults/family/arguments.hpp"
#include "tests/faults/family/catalogue.hpp"

namespace fp4check::planted::family {
namespace {

constexpr int kWarp = 32;
constexpr int kRows = 4;                 // A warp each.
constexpr int kThreads = kRows * kWarp;  // Also the columns that are staged at a time.
constexpr int kTokens = 4;
constexpr Index kMaxGrid = 65535;

enum class Flaw {
  kNone,
  kNoBarrier,
  kTailUnstaged,
  kUnusedTokensStored,
  kMisalignedPairs,
  kShufflesInBf16,
  kScalesInF16
};

__device__ float weight_at(const Args& args, Index row, Index column, Index batch) {
  return static_cast<float>(halves(*address(args.a, row, column / 2, batch), column % 2)) / 2;
}

// Right for codes 1 to 254, which covers the contracts here.
__device__ float scale_at(const Args& args, Index row, Index block, Index batch) {
  const unsigned code = *scale_address(args.sfa, row, block, batch, tiles_of(args.sfa, args.k));
  return __uint_as_float(code << 23);
}

// Reads bytes, since no contract promises that b is aligned to its type.
__device__ float activation_at(const Args& args, Index token, Index column, Index batch, Flaw flaw) {
  const std::uint8_t* bytes = address(args.b, token, column, batch);
  unsigned bits = bytes[0] | (unsigned{bytes[1]} << 8);
  if (flaw == Flaw::kMisalignedPairs && column % 2 != 0) {
    bits = *reinterpret_cast<const volatile unsigned*>(bytes - 2) >> 16;
  }
  if (args.b.type == FP4CHECK_BF16) return __uint_as_float(bits << 16);
  return __half2float(__ushort_as_half(static_cast<unsigned short>(bits)));
}

__device__ float warp_sum(float sum, Flaw flaw) {
  for (int step = kWarp / 2; step > 0; step /= 2) {
    const float sent = flaw == Flaw::kShufflesInBf16 ? __bfloat162float(__float2bfloat16_rn(sum)) : sum;
    sum += __shfl_xor_sync(0xFFFFFFFFU, sent, step);
  }
  return sum;
}

__device__ void store(const Args& args, Index row, Index token, Index batch, float value) {
  void* output = address(args.c, row, token, batch);
  switch (args.c.type) {
    case FP4CHECK_F16: *static_cast<__half*>(output) = __float2half_rn(value); break;
    case FP4CHECK_BF16: *static_cast<__nv_bfloat16*>(output) = __float2bfloat16_rn(value); break;
    default: *static_cast<float*>(output) = value;
  }
}

FP4CHECK_SHARED Index tile_count(const Args& args) {
  return ceil_div(args.m, kRows) * ceil_div(args.n, kTokens) * args.l;
}

// A thread block takes 4 rows and 4 tokens. The tokens pass through shared memory, 128 columns at a time.
__global__ void gemm_by_tile(Args args, Flaw flaw) {
  __shared__ volatile float staged[kTokens][kThreads];
  const Index lane = threadIdx.x % kWarp;
  const Index row_tiles = ceil_div(args.m, kRows);
  const Index token_tiles = ceil_div(args.n, kTokens);
  for (Index tile = blockIdx.x; tile < tile_count(args); tile += gridDim.x) {
    const Index row = tile % row_tiles * kRows + threadIdx.x / kWarp;
    const Index first_token = tile / row_tiles % token_tiles * kTokens;
    const Index batch = tile / row_tiles / token_tiles;
    float sums[kTokens] = {};
    for (Index first = 0; first < args.k; first += kThreads) {
      const Index own = first + threadIdx.x;
      for (int t = 0; t < kTokens && (own < args.k || flaw != Flaw::kTailUnstaged); ++t) {
        const bool inside = own < args.k && first_token + t < args.n;
        staged[t][threadIdx.x] = inside ? activation_at(args, first_token + t, own, batch, flaw) : 0;
      }
      __syncthreads();
      for (Index j = lane; j < kThreads && row < args.m; j += kWarp) {
        float weight = 0;
        if (first + j < args.k) {
          float scale = scale_at(args, row, (first + j) / kMxBlock, batch);
          if (flaw == Flaw::kScalesInF16) scale = __half2float(__float2half_rn(scale));
          weight = weight_at(args, row, first + j, batch) * scale;
        }
        for (int t = 0; t < kTokens; ++t) sums[t] += weight * staged[t][j];
      }
      if (flaw != Flaw::kNoBarrier || first + kThreads >= args.k) __syncthreads();
    }
    for (int t = 0; t < kTokens; ++t) {
      const float sum = warp_sum(sums[t], args.n > 1 ? flaw : Flaw::kNone);
      const bool used = first_token + t < args.n || (flaw == Flaw::kUnusedTokensStored && first_token > 0);
      if (lane == 0 && row < args.m && used) store(args, row, first_token + t, batch, sum * args.alpha);
    }
  }
}

// A warp an output and a lane a block, which is scaled after it is summed. fp16 tokens cannot overflow that sum.
__global__ void gemm_by_warp(Args args) {
  for (Index output = blockIdx.x; output < args.m * args.n * args.l; output += gridDim.x) {
    const Index row = output % args.m;
    const Index token = output / args.m % args.n;
    const Index batch = output / args.m / args.n;
    float sum = 0;
    for (Index block = threadIdx.x; block * kMxBlock < args.k; block += kWarp) {
      float dot = 0;
      for (Index j = block * kMxBlock; j < (block + 1) * kMxBlock && j < args.k; ++j) {
        dot += weight_at(args, row, j, batch) * activation_at(args, token, j, batch, Flaw::kNone);
      }
      sum += dot * scale_at(args, row, block, batch);
    }
    sum = warp_sum(sum, Flaw::kNone);
    if (threadIdx.x == 0) store(args, row, token, batch, sum * pointed_alpha(args));
  }
}

cudaStream_t stream_of(const Args& args) { return static_cast<cudaStream_t>(args.stream); }
unsigned capped(Index count) { return static_cast<unsigned>(std::min(count, kMaxGrid)); }

template <Flaw Planted>
void launch_tiles(const Args& args) {
  gemm_by_tile<<<capped(tile_count(args)), kThreads, 0, stream_of(args)>>>(args, Planted);
}

void launch_warps(const Args& args) {
  gemm_by_warp<<<capped(args.m * args.n * args.l), kWarp, 0, stream_of(args)>>>(args);
}

struct Kernel {
  const char* name;
  void (*launch)(const Args&);
  const char* contract;
};

constexpr const char* kF16Tokens = R"(operands = [["mxfp4", "f16"]])";
constexpr const char* kBf16Tokens = R"(operands = [["mxfp4", "bf16"]])";

constexpr Kernel kKernels[] = {
    {"cuda_tokens_restaged_without_barrier", launch_tiles<Flaw::kNoBarrier>, kBf16Tokens},
    {"cuda_token_tail_unstaged", launch_tiles<Flaw::kTailUnstaged>, kF16Tokens},
    {"cuda_unused_tokens_stored", launch_tiles<Flaw::kUnusedTokensStored>, kBf16Tokens},
    {"cuda_token_pairs_misaligned", launch_tiles<Flaw::kMisalignedPairs>,
     "operands = [[\"mxfp4\", \"f16\"]]\nalignment = 16\nlayouts = [\"dense\"]\nmax_l = 1"},
    {"cuda_token_shuffles_in_bf16", launch_tiles<Flaw::kShufflesInBf16>, kBf16Tokens},
    {"cuda_e8m0_through_f16", launch_tiles<Flaw::kScalesInF16>, kF16Tokens},
    {"sound_cuda_token_tiles", launch_tiles<Flaw::kNone>, R"(operands = [["mxfp4", "f16"], ["mxfp4", "bf16"]])"},
    {"sound_cuda_mx_block_sums", launch_warps, kF16Tokens},
};

}  // namespace

std::optional<Entry> find_cuda_kernel(std::string_view name) {
  for (const Kernel& kernel : kKernels) {
    if (name != kernel.name) continue;
    return Entry{std::string("device = \"cuda\"\nmax_n = 8\n") + kernel.contract, [&kernel](const Args& args) {
                   kernel.launch(completed(args));
                   return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
                 }};
  }
  return std::nullopt;
}

}  // namespace fp4check::planted::family
