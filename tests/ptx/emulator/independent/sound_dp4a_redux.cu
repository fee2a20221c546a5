// All integer: doubled values go through dp4a, and a row's sum is exact in 64 bits, in units of 2^-20.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstdint>

namespace {

using u8 = unsigned char;
using u32 = unsigned;
using i64 = long long;

constexpr u32 kAll = 0xFFFFFFFFu;
constexpr int kThreads = 64;
constexpr int kLimbBits = 21;  // Leaves room for the carries of 32 lanes.
constexpr int kLimbMask = (1 << kLimbBits) - 1;

__device__ u32 magnitudes(u32 nibbles) { return __byte_perm(0x03020100, 0x0C080604, nibbles & 0x7777); }

__device__ int dot8(u32 a, u32 b, int acc) {
  u32 signs;  // (a ^ b) & 0x88888888
  asm("lop3.b32 %0, %1, %2, 0x88888888, 0x28;" : "=r"(signs) : "r"(a), "r"(b));
#pragma unroll
  for (int shift = 0; shift < 32; shift += 16) {
    const u32 negate = __byte_perm(0xFF00, 0, signs >> (shift + 3) & 0x1111);
    const u32 x = __vsub4(magnitudes(a >> shift) ^ negate, negate);
    acc = __dp4a(static_cast<int>(x), static_cast<int>(magnitudes(b >> shift)), acc);
  }
  return acc;
}

// Aligned words serve any address, as long as they lie inside the row.
__device__ uint2 fetch(const u8* row, i64 step, int block, int k) {
  const int skew = reinterpret_cast<uintptr_t>(row) & 3;
  const int first = block * 8 - skew;
  const int end = first + (skew ? 12 : 8);
  if (step == 1 && first >= 0 && end <= k / 2) {
    const u32* words = reinterpret_cast<const u32*>(row + first);
    const u32 w0 = words[0], w1 = words[1], w2 = skew ? words[2] : 0;
    return {__funnelshift_r(w0, w1, 8 * skew), __funnelshift_r(w1, w2, 8 * skew)};
  }
  uint2 out{0, 0};
  for (int j = block * 16; j < min(k, block * 16 + 16); ++j) {
    const u32 code = row[j / 2 * step] >> (j & 1) * 4 & 15;
    out.x = __funnelshift_r(out.x, out.y, 4);
    out.y = out.y >> 4 | code << 28;
  }
  for (int j = k; j < block * 16 + 16; ++j) {
    out.x = __funnelshift_r(out.x, out.y, 4);
    out.y >>= 4;
  }
  return out;
}

__device__ u32 scale_code(const fp4check_tensor& t, i64 r, i64 s, i64 n, i64 across) {
  i64 at = r * t.row_stride + s * t.col_stride;
  if (t.layout == FP4CHECK_SWIZZLE_8X4) at = (r / 8 * across + s / 4) * 32 + r % 8 * 4 + s % 4;
  if (t.layout == FP4CHECK_SWIZZLE_128X4) at = (r / 128 * across + s / 4) * 512 + r % 32 * 16 + r / 32 % 4 * 4 + s % 4;
  return static_cast<const u8*>(t.data)[n * t.batch_stride + at];
}

__device__ int times_512(u32 code) {
  const int e = code >> 3 & 15, m = code & 7;
  const int size = e ? (8 + m) << (e - 1) : m;
  return code & 128 ? -size : size;
}

// `width` consecutive threads share an output. It need not divide 32: the lanes left over idle.
__global__ void gemv_dp4a(fp4check_gemv_args g, int width) {
  const int lane = threadIdx.x & 31, per_warp = 32 / width;
  const int k = g.k, blocks = (k + 15) >> 4, across = (blocks + 3) >> 2;
  const i64 warps = i64{gridDim.x} * (kThreads / 32), total = g.m * g.l;
  const i64 warp = i64{blockIdx.x} * (kThreads / 32) + threadIdx.x / 32;
  for (i64 base = warp * per_warp; base < total; base += warps * per_warp) {
    const int slot = lane / width;
    const i64 id = base + slot, r = id % g.m, n = id / g.m;
    const bool live = slot < per_warp && id < total;
    i64 sum = 0;
    bool nan = false;
    if (live) {
      const u8* a = static_cast<const u8*>(g.a.data) + r * g.a.row_stride + n * g.a.batch_stride;
      const u8* b = static_cast<const u8*>(g.b.data) + n * g.b.batch_stride;
      for (int s = lane % width; s < blocks; s += width) {
        const uint2 x = fetch(a, g.a.col_stride, s, k), y = fetch(b, g.b.col_stride, s, k);
        const u32 sa = scale_code(g.sfa, r, s, n, across), sb = scale_code(g.sfb, 0, s, n, across);
        nan |= (sa & 127) == 127 || (sb & 127) == 127;
        sum += i64{dot8(x.y, y.y, dot8(x.x, y.x, 0)) * times_512(sa)} * times_512(sb);
      }
    }
    const u32 peers = __match_any_sync(kAll, slot);
    const u32 nans = __ballot_sync(kAll, nan) & peers;
    const i64 low = __reduce_add_sync(peers, static_cast<int>(sum & kLimbMask));
    const i64 mid = __reduce_add_sync(peers, static_cast<int>(sum >> kLimbBits & kLimbMask));
    const i64 top = __reduce_add_sync(peers, static_cast<int>(sum >> 2 * kLimbBits));
    if (live && lane == __ffs(peers) - 1) {
      const i64 exact = (top * (1 << kLimbBits) + mid) * (1 << kLimbBits) + low;
      const float value = nans ? __int_as_float(0x7FC00000) : __ll2float_rn(exact) * 0x1p-20f * g.alpha;
      u8* c = static_cast<u8*>(g.c.data) + r * g.c.row_stride + n * g.c.batch_stride;
      if (g.c.type == FP4CHECK_F32) {
        *reinterpret_cast<float*>(c) = value;
      } else {
        *reinterpret_cast<unsigned short*>(c) = g.c.type == FP4CHECK_F16
                                                    ? __half_as_ushort(__float2half(value))
                                                    : __bfloat16_as_ushort(__float2bfloat16(value));
      }
    }
  }
}

}  // namespace

int fp4check_gemv(const fp4check_gemv_args* g) {
  if (g == nullptr || g->size < sizeof *g || g->m <= 0 || g->k <= 0 || g->l <= 0) return FP4CHECK_REFUSED;
  const int width = g->k > 1024 ? 32 : static_cast<int>((g->k + 31) / 32);
  const i64 per_block = 32 / width * (kThreads / 32);
  const i64 wanted = (g->m * g->l + per_block - 1) / per_block;
  const u32 grid = wanted < 8192 ? wanted : 8192;
  gemv_dp4a<<<grid, kThreads, 0, static_cast<cudaStream_t>(g->stream)>>>(*g, width);
  return cudaGetLastError() ? FP4CHECK_ERROR : FP4CHECK_OK;
}
