// `exact`: integer dot products and one rounding, so every GPU gives the reference's bits on the full contract.
#include <fp4check/kernel.h>

#include "common/arguments.hpp"
#include "common/launch.cuh"
#include "exact/general.cuh"
#include "exact/long_rows.cuh"
#include "exact/short_rows.cuh"
#include "exact/streaming.cuh"

const char* fp4check_contract() {
  return R"(
accumulate = "exact"
nan_scales = true
signed_scales = true
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  using namespace fp4check::kernels;
  const auto valid = read_gemv_arguments(args);
  if (!valid) return FP4CHECK_REFUSED;
  if (exact::has_short_rows(*valid)) return status_of(exact::launch_short_rows(*valid));
  int multiprocessors = 0;
  if (count_multiprocessors(multiprocessors) != cudaSuccess) return FP4CHECK_ERROR;
  if (exact::has_few_long_rows(*valid, multiprocessors))
    return status_of(exact::launch_long_rows(*valid, multiprocessors));
  return status_of(exact::can_stream(*valid) ? exact::launch_streaming(*valid, multiprocessors)
                                             : exact::launch_general(*valid));
}
