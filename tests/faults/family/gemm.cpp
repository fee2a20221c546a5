#include "tests/faults/family/gemm.hpp"

#include <array>
#include <string>

#include "tests/faults/family/catalogue.hpp"

namespace fp4check::planted::family {
namespace {

constexpr std::array<float, 16> kE2m1{0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0F, -0.5, -1, -1.5, -2, -3, -4, -6};

const auto kE4m3 = [] {
  std::array<float, 256> values{};
  for (int byte = 0; byte < 256; ++byte) values[byte] = decode_scale(byte);
  return values;
}();

double decode_e8m0(std::uint64_t byte) { return byte == 255 ? NAN : std::bit_cast<double>((byte + 1023 - 127) << 52); }

// No contract promises that a float b is aligned to its type.
template <typename Bits>
Bits read(const std::uint8_t* from) {
  Bits bits{};
  std::memcpy(&bits, from, sizeof bits);
  return bits;
}

template <typename Bits>
void write(std::uint8_t* to, Bits bits) {
  std::memcpy(to, &bits, sizeof bits);
}

float read_element(int type, const std::uint8_t* from) {
  switch (type) {
    case FP4CHECK_E4M3: return kE4m3[*from];
    case FP4CHECK_F16: return decode_f16(read<std::uint16_t>(from));
    case FP4CHECK_BF16: return std::bit_cast<float>(std::uint32_t{read<std::uint16_t>(from)} << 16);
    default: return read<float>(from);
  }
}

std::uint8_t* output_address(const Site& at) { return address(at.args.c, at.row, at.token, at.batch); }

std::string contract_of(const Kernel& kernel) {
  return std::string("device = \"cpu\"\noperands = [") + kernel.operands +
         "]\nmax_n = " + std::to_string(kernel.max_n) + "\n" + kernel.contract;
}

}  // namespace

float decode_f16(std::uint16_t bits) {
  const std::uint32_t fields = bits & 0x7FFFU;
  const std::uint32_t rebias = fields >= 0x7C00 ? 255 - 31 : 127 - 15;
  const float magnitude =
      fields < 0x400 ? static_cast<float>(fields) * 0x1p-24F : std::bit_cast<float>((fields << 13) + (rebias << 23));
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(magnitude) | ((bits & 0x8000U) << 16));
}

void load_values(const Tensor& values, Index row, Index batch, Index k, Row& into) {
  into.values.assign(round_up(k, kMxBlock), 0);
  float* to = into.values.data();
  const std::uint8_t* first = address(values, row, 0, batch);
  const Index stride = values.col_stride;
  if (values.type != FP4CHECK_E2M1X2) {
    for (Index j = 0; j < k; ++j) to[j] = read_element(values.type, first + j * stride);
    return;
  }
  for (Index j = 0; j < k; j += 2) {
    const int byte = first[j / 2 * stride];
    to[j] = kE2m1[byte & 15];
    to[j + 1] = kE2m1[byte >> 4];
  }
  if (k % 2 != 0) to[k] = 0;
}

void load_scales(const Tensor& scales, Index row, Index batch, Index k, Index tiles, Row& into) {
  into.scales.assign(2 * ceil_div(k, kMxBlock), 1);
  if (scales.data == nullptr) return;
  const Index blocks = ceil_div(k, block_of(scales));
  for (Index block = 0; block < blocks; ++block) {
    const std::uint8_t byte = *scale_address(scales, row, block, batch, tiles);
    if (scales.type == FP4CHECK_E8M0) {
      into.scales[2 * block] = into.scales[2 * block + 1] = decode_e8m0(byte);
    } else {
      into.scales[block] = kE4m3[byte];
    }
  }
}

void load_weights(const Site& at, Row& w) {
  load_values(at.args.a, at.row, at.batch, at.args.k, w);
  load_scales(at.args.sfa, at.row, at.batch, at.args.k, tiles_of(at.args.sfa, at.args.k), w);
}

void load_token(const Site& at, Row& x) {
  load_values(at.args.b, at.token, at.batch, at.args.k, x);
  load_scales(at.args.sfb, at.token, at.batch, at.args.k, tiles_of(at.args.sfb, at.args.k), x);
}

double step_dot(const Row& w, const Row& x, Index step) {
  const float* left = w.values.data() + step * kBlock;
  const float* right = x.values.data() + step * kBlock;
  double lanes[4] = {};
  for (Index j = 0; j < kBlock; j += 4) {
    for (Index lane = 0; lane < 4; ++lane) lanes[lane] += double{left[j + lane]} * right[j + lane];
  }
  return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
}

double sum_steps(const Row& w, const Row& x, Index first, Index end) {
  double sum = 0;
  for (Index step = first; step < end; ++step) sum += step_dot(w, x, step) * w.scales[step] * x.scales[step];
  return sum;
}

double sum_fp64(const Site&, const Row& w, const Row& x) { return sum_steps(w, x, 0, w.steps()); }

double sum_in(const Format& format, const Row& w, const Row& x) {
  double sum = 0;
  for (Index step = 0; step < w.steps(); ++step) {
    sum = round_to(format, sum + round_to(format, sum_steps(w, x, step, step + 1)));
  }
  return sum;
}

const Format& output_format(const Args& args) {
  if (args.c.type == FP4CHECK_F32) return kF32;
  return args.c.type == FP4CHECK_F16 ? kF16 : kBf16;
}

void write_output(const Site& at, double value) {
  const double nearest = round_to(output_format(at.args), value);
  switch (at.args.c.type) {
    case FP4CHECK_F16: write(output_address(at), f16_bits(nearest)); break;
    case FP4CHECK_BF16: write(output_address(at), bf16_bits(nearest)); break;
    default: write(output_address(at), static_cast<float>(nearest));
  }
}

void store_scaled(const Site& at, double sum) { write_output(at, sum * at.args.alpha); }

double add_slices_in_place(const Site& at, const Row& w, const Row& x, Index slices) {
  double total = 0;
  for (Index slice = 0; slice < slices; ++slice) {
    write_output(at, total);
    const double part = sum_steps(w, x, w.steps() * slice / slices, w.steps() * (slice + 1) / slices);
    total = read_element(at.args.c.type, output_address(at)) + part * at.args.alpha;
  }
  return total;
}

int run(const Kernel& kernel, const Args& args) {
  std::vector<Row> tokens(args.n);
  Row w;
  for (Index batch = 0; batch < args.l; ++batch) {
    for (Index token = 0; token < args.n; ++token) kernel.token({args, 0, token, batch}, tokens[token]);
    for (Index row = 0; row < args.m; ++row) {
      kernel.weights({args, row, 0, batch}, w);
      for (Index token = 0; token < args.n; ++token) {
        const Site at{args, row, token, batch};
        kernel.store(at, kernel.sum(at, w, tokens[token]));
      }
    }
  }
  return FP4CHECK_OK;
}

std::optional<Entry> find_cpu_kernel(std::string_view name) {
  for (const auto group : {activation_faults(), token_faults(), format_faults(), epilogue_faults(), sound_kernels()}) {
    for (const Kernel& kernel : group) {
      if (name != kernel.name) continue;
      return Entry{contract_of(kernel), [&kernel](const Args& given) {
                     Args args = completed(given);
                     if (kernel.view != nullptr) kernel.view(args);
                     return kernel.launch(kernel, args);
                   }};
    }
  }
  return std::nullopt;
}

}  // namespace fp4check::planted::family
