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
