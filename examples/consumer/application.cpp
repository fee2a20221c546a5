// One product by a built-in kernel, by the project's own kernel and by the reference, all in one program.
// With device pointers and a stream, fp4check_gemv_exact is called in the same way.
#include <fp4check/gemv.h>
#include <fp4check/reference.h>

#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr std::int64_t kLength = 64;

fp4check_tensor one_row(void* data, fp4check_type type, std::int64_t column_bytes) {
  return {data, type, FP4CHECK_LINEAR, 0, column_bytes, 0};
}

bool is_right(const char* name, int (*gemv)(const fp4check_gemv_args*)) {
  std::vector<std::uint8_t> values(kLength / 2, 0x33);   // Each nibble is 1.5.
  std::vector<std::uint8_t> scales(kLength / 16, 0x40);  // 2
  float product = 0;
  fp4check_gemv_args args{};
  args.size = sizeof args;
  args.m = args.l = 1;
  args.k = kLength;
  args.a = args.b = one_row(values.data(), FP4CHECK_E2M1X2, 1);
  args.sfa = args.sfb = one_row(scales.data(), FP4CHECK_E4M3, 1);
  args.c = one_row(&product, FP4CHECK_F32, sizeof product);
  args.alpha = 1;
  const int status = gemv(&args);
  std::printf("%s: status %d, product %g\n", name, status, product);
  return status == FP4CHECK_OK && product == kLength * 3 * 3;
}

}  // namespace

int main() {
  const bool all_right = is_right("built-in", fp4check_gemv_cpu) && is_right("own", fp4check_gemv) &&
                         is_right("reference", fp4check_reference_gemv);
  return all_right ? 0 : 1;
}
