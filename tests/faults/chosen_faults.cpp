// A kernel with the faults that the environment variable FAULTS names, so that one file can be mended and broken.
#include <fp4check/kernel.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

struct Faults {
  std::string names = std::string(" ") + std::getenv("FAULTS") + " ";
  bool has(const std::string& name) const { return names.find(" " + name + " ") != std::string::npos; }

  // Mild ones, which a project may live with.
  bool truncates = has("truncates"), drops_tail = has("drops_tail"), ignores_alpha = has("ignores_alpha");
  bool over_reads = has("over_reads"), refuses_7_rows = has("refuses_7_rows");
  bool refuses_few_rows = has("refuses_few_rows");
  // Gross ones.
  bool negates_long_rows = has("negates_long_rows"), zeroes_late_rows = has("zeroes_late_rows");
  bool drops_first_block = has("drops_first_block"), garbles_rarely = has("garbles_rarely");
  bool adds_one = has("adds_one"), scrambles = has("scrambles");
  // No fault: the machine is busy for a while.
  bool stalls_once = has("stalls_once");
};

const std::uint8_t* row_of(const fp4check_tensor& tensor, std::int64_t row, std::int64_t batch) {
  return static_cast<const std::uint8_t*>(tensor.data) + row * tensor.row_stride + batch * tensor.batch_stride;
}

double element(const std::uint8_t* row, std::int64_t column) {
  constexpr std::array kMagnitudes{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  const int code = row[column / 2] >> (column % 2 * 4);
  return (code & 8) != 0 ? -kMagnitudes[code & 7] : kMagnitudes[code & 7];
}

double scale(int byte) { return byte < 8 ? byte / 512.0 : (8 + byte % 8) * static_cast<double>(1 << byte / 8) / 1024; }

double sum_row(const fp4check_gemv_args& args, const Faults& faults, std::int64_t i, std::int64_t n) {
  const std::int64_t first = faults.drops_first_block && args.l >= 3 ? 1 : 0;
  const std::int64_t blocks = faults.drops_tail ? args.k / 128 * 8 : args.k / 16;
  double sum = 0;
  for (std::int64_t s = first; s < blocks; ++s) {
    double dot = 0;
    for (std::int64_t j = 16 * s; j < 16 * s + 16; ++j)
      dot += element(row_of(args.a, i, n), j) * element(row_of(args.b, 0, n), j);
    sum += dot * scale(row_of(args.sfa, i, n)[s]) * scale(row_of(args.sfb, 0, n)[s]);
  }
  return sum;
}

_Float16 toward_zero(double value) {
  const int least_bit = std::max(std::ilogb(value), -14) - 10;
  return static_cast<_Float16>(std::ldexp(std::trunc(std::ldexp(value, -least_bit)), least_bit));
}

}  // namespace

const char* fp4check_contract() {
  return R"(device = "cpu"
k_multiple = 16
max_k = 8192
max_m = 512
max_l = 16
layouts = ["dense"]
scale_layouts = ["linear"]
outputs = ["f16"])";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  static const Faults faults;
  static int calls = 0;
  ++calls;
  if (args->k % 16 != 0 || args->c.type != FP4CHECK_F16) return FP4CHECK_REFUSED;
  if ((faults.refuses_7_rows && args->m == 7) || (faults.refuses_few_rows && args->m <= 40)) return FP4CHECK_REFUSED;
  if (faults.stalls_once && calls == 100 && std::filesystem::create_directory("stalled")) sleep(60);
  if (faults.over_reads && args->k % 128 != 0)
    (void)*static_cast<const volatile std::uint8_t*>(row_of(args->sfb, 0, args->l - 1) + args->k / 16);

  for (std::int64_t n = 0; n < args->l; ++n) {
    for (std::int64_t i = 0; i < args->m; ++i) {
      double output = sum_row(*args, faults, i, n) * (faults.ignores_alpha ? 1 : args->alpha);
      if (faults.negates_long_rows && args->k >= 2048) output = -output;
      if (faults.zeroes_late_rows && i >= 100) output = 0;
      if (faults.garbles_rarely && calls % 701 == 0) output = 999;
      if (faults.adds_one && args->m == 55 && i == 0) output += 1;
      if (faults.scrambles && args->k >= 512) output = std::fmod(output * 7 + static_cast<double>(args->k), 100);
      static_cast<_Float16*>(args->c.data)[n * args->m + i] =
          faults.truncates && output != 0 ? toward_zero(output) : static_cast<_Float16>(output);
    }
  }
  return FP4CHECK_OK;
}
