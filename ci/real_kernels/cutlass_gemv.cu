// CUTLASS's block-scaled GEMV, as its example 91 sets it up. The one epilogue that comes with it quantises the outputs
// to FP4, so Store takes its place. The contract is cutlass_gemv.toml.
// clang-format off
#include <cutlass/gemm/kernel/gemv_blockscaled.h>
#include <cutlass/gemm/device/gemv_blockscaled.h>
#include <fp4check/kernel.h>

using Fp4 = cutlass::float_e2m1_t; using Fp8 = cutlass::float_e4m3_t; using Half = cutlass::half_t;

struct Store { enum { kThreadCount = 128, kThreadsPerRow = 8, kThreadsPerCol = 16 }; using Params = Half*;
  typedef float ElementAccumulator, ElementC, SharedStorage; Half* c; __device__ Store(Half* to, float&) : c(to) {}
  __device__ void operator()(float sum, float /*old*/, int batch) {
    if (threadIdx.x == 0) c[(batch * gridDim.x + blockIdx.x) * kThreadsPerCol + threadIdx.y] = Half(sum); } };

using Kernel = cutlass::gemm::kernel::GemvBlockScaled<Fp4, cutlass::layout::RowMajor, Fp4, Half, Half, Store, 32>;

int fp4check_gemv(const fp4check_gemv_args* g) {
  const int m = g->m, k = g->k; Half* c = (Half*)g->c.data; if (m % 16 != 0 || k % 32 != 0) return FP4CHECK_REFUSED;
  const Kernel::Arguments args{{m, k}, int(g->l), c, {(Fp4*)g->a.data, k}, (Fp4*)g->b.data, c, c, (Fp8*)g->sfa.data,
                               (Fp8*)g->sfb.data, k, g->m * k, k, m, m};
  return int(cutlass::gemm::device::GemvBlockScaled<Kernel>()(args, {}, cudaStream_t(g->stream))) ? FP4CHECK_ERROR : 0;
}
