/* A sound CPU kernel for the product that inference runs: NVFP4 or MXFP4 weights times up to 16 bf16 tokens.
   Check it with: fp4check check examples/tokens_kernel.c */
#include <fp4check/kernel.h>

#include <stdbool.h>
#include <string.h>

enum { kMostTokens = 16 };

/* Keys that are left out keep their defaults. Libraries call our M "N", and our N, the tokens, "M". */
const char* fp4check_contract(void) {
  return "device = 'cpu'\n"
         "operands = [['nvfp4', 'bf16'], ['mxfp4', 'bf16']]\n"
         "max_n = 16\n"
         "max_l = 1\n"
         "k_multiple = 32\n"
         "layouts = ['dense', 'padded']\n"
         "scale_layouts = ['linear']\n"
         "outputs = ['bf16']\n";
}

static float from_bits(uint32_t bits) {
  float number = 0;
  memcpy(&number, &bits, sizeof number);
  return number;
}

/* To nearest, ties to even. No input inside the contract gives a NaN. */
static uint16_t to_bf16(float number) {
  uint32_t bits = 0;
  memcpy(&bits, &number, sizeof bits);
  return (uint16_t)((bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16);
}

static float decode_scale(int32_t type, uint8_t code) {
  if (type == FP4CHECK_E8M0) return from_bits((uint32_t)code << 23); /* Right for the codes from 1 to 254. */
  const int exponent = code >> 3;
  return (float)(exponent == 0 ? code : (8 + (code & 7)) << (exponent - 1)) / 512;
}

static uint8_t* row_of(const fp4check_tensor* tensor, int64_t row) {
  return (uint8_t*)tensor->data + row * tensor->row_stride;
}

/* Each weight is decoded once, for all tokens. */
static void multiply_row(const fp4check_gemv_args* args, int64_t row, int64_t tokens, float alpha) {
  static const float e2m1_values[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6, -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6};
  const int block_bits = args->sfa.type == FP4CHECK_E8M0 ? 5 : 4;
  const uint8_t* values = row_of(&args->a, row);
  const uint8_t* scales = row_of(&args->sfa, row);
  float sums[kMostTokens] = {0};
  for (int64_t j = 0; j < args->k; ++j) {
    const float weight =
        e2m1_values[values[j / 2] >> (j % 2 * 4) & 15] * decode_scale(args->sfa.type, scales[j >> block_bits]);
    for (int64_t t = 0; t < tokens; ++t)
      sums[t] += weight * from_bits((uint32_t)((const uint16_t*)row_of(&args->b, t))[j] << 16);
  }
  for (int64_t t = 0; t < tokens; ++t)
    *(uint16_t*)(row_of(&args->c, row) + t * args->c.col_stride) = to_bf16(alpha * sums[t]);
}

/* What the contract leaves out is refused, never answered wrongly. */
static bool accepts(const fp4check_gemv_args* args) {
  if (args == NULL || args->size < sizeof *args || args->l != 1 || args->n > kMostTokens || args->k % 32 != 0)
    return false;
  return args->a.type == FP4CHECK_E2M1X2 && args->b.type == FP4CHECK_BF16 && args->c.type == FP4CHECK_BF16 &&
         args->sfa.layout == FP4CHECK_LINEAR && args->a.col_stride == 1 && args->sfa.col_stride == 1 &&
         args->b.col_stride == 2;
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  /* Libraries keep alpha in a tensor. A GPU kernel would read it on the device, so that a graph sees a new one. */
  const float alpha = args->alpha_pointer != NULL ? *args->alpha_pointer : args->alpha;
  for (int64_t row = 0; row < args->m; ++row) multiply_row(args, row, args->n == 0 ? 1 : args->n, alpha);
  return FP4CHECK_OK;
}
