// CUTLASS's NVFP4 GEMM, as its builders make it. -DBLOCKS=1 or 2 says how many blocks share an mma on sm_100a; without
// that it is for sm_120a. Its A is the tokens and its B the weights. The contract is cutlass_gemm.toml.
// clang-format off
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <fp4check/kernel.h>

using namespace cutlass; using cute::Int; using Fp4 = nv_float4_t<float_e2m1_t>; using Rows = layout::RowMajor;
using Scaled = arch::OpClassBlockScaledTensorOp;
#ifdef BLOCKS
using Chip = arch::Sm100; using TileSize = cute::Shape<Int<128 * BLOCKS>, Int<128>, Int<256>>;
using Blocks = cute::Shape<Int<BLOCKS>, Int<BLOCKS>, Int<1>>;
#else
using Chip = arch::Sm120; using TileSize = cute::Shape<Int<128>, Int<128>, Int<128>>; using Blocks = cute::Shape<Int<1>, Int<1>, Int<1>>;
#endif

using Epilogue = epilogue::collective::CollectiveBuilder<Chip, Scaled, TileSize, Blocks, epilogue::collective::EpilogueTileAuto,
    float, float, void, Rows, 8, bfloat16_t, Rows, 8, epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
using Mainloop = gemm::collective::CollectiveBuilder<Chip, Scaled, Fp4, Rows, 32, Fp4, layout::ColumnMajor, 32, float, TileSize, Blocks,
    gemm::collective::StageCountAutoCarveout<sizeof(Epilogue::SharedStorage)>, gemm::collective::KernelScheduleAuto>::CollectiveOp;
using Gemm = gemm::device::GemmUniversalAdapter<gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue, void>>;

int fp4check_gemv(const fp4check_gemv_args* g) {
  using Scales = Mainloop::Sm1xxBlkScaledConfig;
  const auto shape = cute::make_shape(int(g->n), int(g->m), int(g->k), int(g->l));
  const Gemm::Arguments args{gemm::GemmUniversalMode::kGemm, shape,
      {(float_e2m1_t*)g->b.data, {g->k, {}, g->n * g->k}, (float_e2m1_t*)g->a.data, {g->k, {}, g->m * g->k},
       (float_ue4m3_t*)g->sfb.data, Scales::tile_atom_to_shape_SFA(shape), (float_ue4m3_t*)g->sfa.data, Scales::tile_atom_to_shape_SFB(shape)},
      {{g->alpha, 0}, nullptr, {}, (bfloat16_t*)g->c.data, {g->m, {}, g->n * g->m}}};
  if (Gemm::can_implement(args) != Status::kSuccess || Gemm::get_workspace_size(args) != 0) return FP4CHECK_REFUSED;
  return Gemm().run(args, nullptr, cudaStream_t(g->stream)) == Status::kSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}
