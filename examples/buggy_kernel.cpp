// kernel.cpp with one bug: it drops the end of a row when K is no multiple of 256, though its contract allows any
// multiple of 64. No shape of the contest shows that. See it found with: fp4check check examples/buggy_kernel.cpp
#include <fp4check/kernel.h>

#include <cmath>
#include <cstddef>
#include <cstdint>

namespace {

constexpr int kBlockSize = 16;  // Elements that share one scale.
constexpr int kBlockBytes = kBlockSize / 2;
constexpr int kStepBlocks = 16;
constexpr int kStepSize = kStepBlocks * kBlockSize;

float decode_value(int code) {
  static constexpr float kValues[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};
  return kValues[code];
}

float decode_scale(std::uint8_t code) {
  if ((code & 0x7F) == 0x7F) return NAN;
  const int exponent = code >> 3 & 15;
  const int mantissa = code & 7;
  const int units = exponent == 0 ? mantissa : (8 + mantissa) << (exponent - 1);
  return static_cast<float>(code < 0x80 ? units : -units) / 512;
}

std::uint8_t* row_of(const fp4check_tensor& tensor, std::int64_t row, std::int64_t batch) {
  return static_cast<std::uint8_t*>(tensor.data) + row * tensor.row_stride + batch * tensor.batch_stride;
}

float block_dot(const std::uint8_t* a, const std::uint8_t* b) {
  float sum = 0;
  for (int i = 0; i < kBlockBytes; ++i) {
    sum += decode_value(a[i] & 15) * decode_value(b[i] & 15) + decode_value(a[i] >> 4) * decode_value(b[i] >> 4);
  }
  return sum;
}

float dot_row(const fp4check_gemv_args& args, std::int64_t row, std::int64_t batch) {
  const std::uint8_t* a = row_of(args.a, row, batch);
  const std::uint8_t* b = row_of(args.b, 0, batch);
  const std::uint8_t* sfa = row_of(args.sfa, row, batch);
  const std::uint8_t* sfb = row_of(args.sfb, 0, batch);
  float sum = 0;
  for (std::int64_t step = 0; step < args.k / kStepSize; ++step) {  // The bug: a last, partial step is lost.
    for (std::int64_t block = step * kStepBlocks; block < (step + 1) * kStepBlocks; ++block) {
      const float scale = decode_scale(sfa[block]) * decode_scale(sfb[block]);
      sum += scale * block_dot(a + block * kBlockBytes, b + block * kBlockBytes);
    }
  }
  return sum;
}

bool is_row_major(const fp4check_tensor& tensor, fp4check_type type) {
  return tensor.data != nullptr && tensor.type == type && tensor.layout == FP4CHECK_LINEAR && tensor.col_stride == 1 &&
         tensor.row_stride >= 0 && tensor.batch_stride >= 0;
}

// The contract below, as code: what it leaves out is refused, never answered wrongly.
bool accepts(const fp4check_gemv_args* args) {
  if (args == nullptr || args->size < offsetof(fp4check_gemv_args, n)) return false;
  if (args->size >= sizeof *args && args->n > 1) return false;
  if (args->m < 1 || args->l < 1 || args->k < 1 || args->k % 64 != 0) return false;
  return is_row_major(args->a, FP4CHECK_E2M1X2) && is_row_major(args->sfa, FP4CHECK_E4M3) &&
         is_row_major(args->b, FP4CHECK_E2M1X2) && is_row_major(args->sfb, FP4CHECK_E4M3) && args->c.data != nullptr &&
         args->c.layout == FP4CHECK_LINEAR && (args->c.type == FP4CHECK_F16 || args->c.type == FP4CHECK_F32);
}

}  // namespace

// Keys that are left out keep their widest values.
const char* fp4check_contract() {
  return R"(
device = "cpu"
accumulate = "fp32"
k_multiple = 64
layouts = ["dense", "padded"]
scale_layouts = ["linear"]
outputs = ["f16", "f32"]
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  for (std::int64_t batch = 0; batch < args->l; ++batch) {
    for (std::int64_t row = 0; row < args->m; ++row) {
      const float result = args->alpha * dot_row(*args, row, batch);
      void* output = row_of(args->c, row, batch);
      if (args->c.type == FP4CHECK_F16) {
        *static_cast<_Float16*>(output) = static_cast<_Float16>(result);
      } else {
        *static_cast<float*>(output) = result;
      }
    }
  }
  return FP4CHECK_OK;
}
