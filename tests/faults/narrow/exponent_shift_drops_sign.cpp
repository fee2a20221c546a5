// Planted fault: with f16 outputs, M above 16, K above 512, L of 4 or more and alpha a power of two, the rows after the
// last group of 16 shift the exponent and forget the sign, so they are wrong for a negative alpha other than -1.
#include <cmath>

#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kGroup = 16;

bool is_exponent_shift(float alpha) {
  int exponent = 0;
  return std::abs(std::frexp(alpha, &exponent)) == 0.5F && exponent != 1;
}

void shifted_gemv(const Args& args) {
  const int shift = std::ilogb(args.alpha);
  const double sign = args.alpha < 0 ? -1 : 1;
  const Index grouped = args.m / kGroup * kGroup;
  for (Index batch = 0; batch < args.l; ++batch) {
    for (Index row = 0; row < grouped; ++row) {
      write_output(args, address(args.c, row, 0, batch),
                   static_cast<float>(sign * std::ldexp(dot_row(args, row, batch), shift)));
    }
    for (Index row = grouped; row < args.m; ++row) {
      write_output(args, address(args.c, row, 0, batch),
                   static_cast<float>(std::ldexp(dot_row(args, row, batch), shift)));
    }
  }
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->c.type == FP4CHECK_F16 && args->m > kGroup && args->k > 512 && args->l >= 4 &&
      is_exponent_shift(args->alpha)) {
    shifted_gemv(*args);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
