/* The right answer, the quantiser and the scale swizzles, on host memory. Installed as <fp4check/reference.h>.
   Every function may be called from any thread. One that returns int returns an fp4check_status: FP4CHECK_REFUSED
   for bad arguments, FP4CHECK_ERROR when memory runs out. Either leaves its outputs untouched. */
#ifndef FP4CHECK_REFERENCE_H
#define FP4CHECK_REFERENCE_H

#include <fp4check/kernel.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The product of kernel.h for any pair of formats, summed exactly and rounded once to the type of c, to nearest even.
   K is at most 2^20 and alpha is finite. The stream and alpha_pointer are not used. */
int fp4check_reference_gemv(const fp4check_gemv_args* args);

/* The standard NVFP4 recipe: an element becomes value * scale * global_scale. The arrays are dense, in the order
   batch, row, column: `elements` has k finite numbers a row, `values` (k + 1) / 2 bytes and `scales` (k + 15) / 16.
   All batches share the global scale. */
int fp4check_quantise(const float* elements, int64_t rows, int64_t k, int64_t batches, uint8_t* values,
                      uint8_t* scales, float* global_scale);

/* How the largest magnitude m of an MX block gives its scale 2^e. For E2M1, emax is 2; for E4M3, 8. */
typedef enum {
  FP4CHECK_MX_FLOOR = 0, /* e = floor(log2 m) - emax, as in the OCP's specification; it may clip */
  FP4CHECK_MX_RCEIL = 1, /* e = ceil(log2(m / the largest value)) */
  FP4CHECK_MX_CEIL = 2,  /* e = ceil(log2 m) - emax */
  FP4CHECK_MX_EVEN = 3   /* as FLOOR, after m is rounded to the values' precision */
} fp4check_mx_recipe;

/* The same for MXFP4, where `type` is FP4CHECK_E2M1X2, and for MXFP8, where it is FP4CHECK_E4M3 and `values` has k
   bytes a row. `scales` has (k + 31) / 32 of E8M0. There is no global scale. */
int fp4check_quantise_mx(const float* elements, int64_t rows, int64_t k, int64_t batches, int32_t type,
                         int32_t recipe, uint8_t* values, uint8_t* scales);

/* The size of one batch of `rows` by `columns` scales in a swizzled fp4check_layout, unused slots included. */
int fp4check_swizzled_bytes(int32_t layout, int64_t rows, int64_t columns, int64_t* bytes);

/* Copy one batch of scales between dense rows and a swizzled layout. Unused slots are written as zero, and never
   read. The two arrays must not overlap. */
int fp4check_swizzle(int32_t layout, int64_t rows, int64_t columns, const uint8_t* linear, uint8_t* swizzled);
int fp4check_unswizzle(int32_t layout, int64_t rows, int64_t columns, const uint8_t* swizzled, uint8_t* linear);

/* Why this thread's latest failed call failed. Never null; the text lasts until its next failure. */
const char* fp4check_last_error(void);

#ifdef __cplusplus
}
#endif
#endif
