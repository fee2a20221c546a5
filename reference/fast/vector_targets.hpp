// Which instruction sets Highway builds for. It must come before Highway's headers.
#pragma once

// The kernels take at most 256 bits at a time, which rules out AVX-512. Sizeless vectors cannot be members.
#define HWY_DISABLED_TARGETS ((HWY_AVX2 - 1) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
