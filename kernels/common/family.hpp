// The contract of the kernels that take everything.
#pragma once

#define FP4CHECK_WHOLE_FAMILY                                                                                     \
  "operands = [\n"                                                                                                \
  "  ['nvfp4', 'nvfp4'], ['nvfp4', 'mxfp4'], ['nvfp4', 'mxfp8'], ['nvfp4', 'f16'], ['nvfp4', 'bf16'], ['nvfp4', " \
  "'f32'],\n"                                                                                                     \
  "  ['mxfp4', 'nvfp4'], ['mxfp4', 'mxfp4'], ['mxfp4', 'mxfp8'], ['mxfp4', 'f16'], ['mxfp4', 'bf16'], ['mxfp4', " \
  "'f32'],\n"                                                                                                     \
  "  ['mxfp8', 'nvfp4'], ['mxfp8', 'mxfp4'], ['mxfp8', 'mxfp8'], ['mxfp8', 'f16'], ['mxfp8', 'bf16'], ['mxfp8', " \
  "'f32']]\n"                                                                                                     \
  "max_n = 16777216\n"                                                                                            \
  "scale_exponents = [-127, 127]\n"                                                                               \
  "nan_scales = true\n"                                                                                           \
  "signed_scales = true\n"
