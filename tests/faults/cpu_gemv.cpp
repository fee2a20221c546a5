#include "tests/faults/cpu_gemv.hpp"

#include <array>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "tests/faults/catalogue.hpp"
#include "tests/faults/family/catalogue.hpp"

namespace fp4check::planted {
namespace {

// Four times the product of a byte's two codes.
constexpr auto kProducts = [] {
  std::array<std::int16_t, 256> products{};
  for (Codes pair = 0; pair < products.size(); ++pair) {
    products[pair] = static_cast<std::int16_t>(halves(pair, 0) * halves(pair, 1));
  }
  return products;
}();

Codes load_codes(const Tensor& tensor, Index row, const Site& at) {
  const std::uint8_t* first = address(tensor, row, at.block * kBlockBytes, at.batch);
  if (tensor.col_stride != 1 || at.count != kBlock) return gather_codes(first, tensor.col_stride, at.count);
  Codes codes = 0;
  std::memcpy(&codes, first, sizeof codes);
  return codes;
}

template <typename Bits>
void write_bits(const Site& at, Bits bits) {
  std::memcpy(output_address(at), &bits, sizeof bits);
}

}  // namespace

Codes load_a(const Site& at) { return load_codes(at.args.a, at.row, at); }
Codes load_b(const Site& at) { return load_codes(at.args.b, 0, at); }
int sfa_byte(const Site& at) { return *scale_address(at.args.sfa, at.row, at.block, at.batch, tile_count(at.args)); }
int sfb_byte(const Site& at) { return *scale_address(at.args.sfb, 0, at.block, at.batch, tile_count(at.args)); }
float load_sfa(const Site& at) { return decode_scale(sfa_byte(at)); }
float load_sfb(const Site& at) { return decode_scale(sfb_byte(at)); }

float dot(Codes a, Codes b) {
  constexpr Codes kLow = 0x0F0F0F0F0F0F0F0F;
  const Codes even_pairs = ((a & kLow) << 4) | (b & kLow);
  const Codes odd_pairs = (a & ~kLow) | ((b >> 4) & kLow);
  int quarters = 0;
  for (int shift = 0; shift < 64; shift += 8) {
    quarters += kProducts[(even_pairs >> shift) & 255] + kProducts[(odd_pairs >> shift) & 255];
  }
  return static_cast<float>(quarters) / 4;
}

// Exact: the dot product has 12 significant bits and each scale 4.
float exact_term(const Site&, const Block& block) { return dot(block.a, block.b) * block.sfa * block.sfb; }

Sum sum_fp32(const Site&, Blocks blocks) {
  float sum = 0;
  for (const Block& block : blocks) sum += block.term;
  return sum;
}

Sum sum_exact(const Site&, Blocks blocks) {
  Sum sum = 0;
  for (const Block& block : blocks) sum += block.term;
  return sum;
}

const Format& output_format(const Args& args) {
  if (args.c.type == FP4CHECK_F32) return kF32;
  return args.c.type == FP4CHECK_F16 ? kF16 : kBf16;
}

Index output_bytes(const Args& args) { return args.c.type == FP4CHECK_F32 ? 4 : 2; }

double scaled(const Site& at, Sum sum) { return static_cast<float>(sum) * at.args.alpha; }

void write_output(const Site& at, double value) {
  const double rounded = round_to(output_format(at.args), value);
  switch (at.args.c.type) {
    case FP4CHECK_F16: write_bits(at, f16_bits(rounded)); break;
    case FP4CHECK_BF16: write_bits(at, bf16_bits(rounded)); break;
    default: write_bits(at, static_cast<float>(rounded));
  }
}

void store_fp32(const Site& at, Sum sum) { write_output(at, scaled(at, sum)); }
void store_exact(const Site& at, Sum sum) { write_output(at, product_to_odd(sum, at.args.alpha)); }

int run(const Kernel& kernel, const Args& given) {
  Args args = given;
  if (kernel.view != nullptr) kernel.view(args);
  const Index extent = kernel.extent(args);
  std::vector<Block> blocks(ceil_div(extent, kBlock));
  for (Index batch = 0; batch < args.l; ++batch) {
    for (Index row = 0; row < args.m; ++row) {
      Site at{args, row, batch};
      for (Block& block : blocks) {
        at.count = elements_in(at.block, extent);
        block = {kernel.a(at), kernel.b(at), kernel.sfa(at), kernel.sfb(at)};
        block.term = kernel.term(at, block);
        ++at.block;
      }
      const Site output{args, row, batch};
      kernel.store(output, kernel.sum(output, blocks));
    }
  }
  return FP4CHECK_OK;
}

Entry find_cpu_kernel(std::string_view name) {
  for (const auto family : {shape_faults(), decoding_faults(), layout_faults(), arithmetic_faults(), memory_faults(),
                            call_faults(), shortcut_faults(), sound_kernels()}) {
    for (const Kernel& kernel : family) {
      if (name != kernel.name) continue;
      return {std::string("device = \"cpu\"\n") + kernel.contract,
              [&kernel](const Args& args) { return kernel.launch(kernel, args); }};
    }
  }
  if (const auto entry = family::find_cpu_kernel(name)) return *entry;
  throw std::invalid_argument("No planted CPU kernel is called " + std::string(name));
}

}  // namespace fp4check::planted
