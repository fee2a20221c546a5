// ldmatrix, stmatrix, movmatrix, mma.sync and wgmma on random operands.
#include <fmt/core.h>

#include <cstdint>
#include <cstring>
#include <random>

#include "tests/ptx/emulator/hopper/probes.hpp"

namespace fp4check::testing {
namespace {

struct Element {
  const char* name;
  int bits;
  int exponent_bits = 0;  // None for an integer.
};

constexpr Element kF16{"f16", 16, 5}, kBf16{"bf16", 16, 8}, kTf32{"tf32", 32, 8}, kF32{"f32", 32, 8};
constexpr Element kE4m3{"e4m3", 8, 4}, kE5m2{"e5m2", 8, 5};
constexpr Element kS32{"s32", 32}, kS8{"s8", 8}, kU8{"u8", 8}, kS4{"s4", 4}, kU4{"u4", 4};

// Thread blocks take these in turn. Random bits alone would make most sums NaN, or leave all to one term.
enum class Mix : std::uint8_t { kNearOne, kSomeOctaves, kFinite, kTiny, kSparse, kAnyBits, kCount };
constexpr unsigned kBlocks = 4 * static_cast<unsigned>(Mix::kCount);

std::uint32_t draw_element(const Element& element, Mix mix, std::mt19937& random) {
  const std::uint32_t bits = random() >> (32 - element.bits);
  if (element.exponent_bits == 0 || mix == Mix::kAnyBits) return bits;
  if (mix == Mix::kSparse && random() % 4 != 0) return bits & 1U << (element.bits - 1);
  const std::uint32_t top = (1U << element.exponent_bits) - 1;
  std::uint32_t exponent = random() % (mix == Mix::kTiny ? 3 : top);
  if (mix == Mix::kNearOne) exponent = top / 2 - 1 + random() % 3;
  if (mix == Mix::kSomeOctaves) exponent = top / 2 - 7 + random() % 13;
  const int fraction_bits = element.bits - 1 - element.exponent_bits;
  return (bits & ~(top << fraction_bits)) | exponent << fraction_bits;
}

// So many words for each thread.
struct Words {
  Element element;
  int count;
};

std::vector<std::uint8_t> draw_input(const std::vector<Words>& parts, unsigned threads) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<std::uint32_t> words;
  for (unsigned block = 0; block < kBlocks; ++block) {
    const auto mix = static_cast<Mix>(block % static_cast<unsigned>(Mix::kCount));
    for (const auto& [element, count] : parts) {
      for (unsigned i = 0; i < count * threads; ++i) {
        std::uint32_t& word = words.emplace_back();
        for (int at = 0; at < 32; at += element.bits) word |= draw_element(element, mix, random) << at;
      }
    }
  }
  std::vector<std::uint8_t> bytes(4 * words.size());
  std::memcpy(bytes.data(), words.data(), bytes.size());
  return bytes;
}

// The body finds the words of `parts` from %r0 on, and what it leaves in those of the first part is the result. It
// also has `tile`, in shared memory, and %own, the address of 16 bytes there for each thread.
NamedProbe on_registers(std::string name, unsigned threads, const std::vector<Words>& parts, const std::string& body) {
  int count = 0;
  for (const Words& part : parts) count += part.count;
  const int results = parts[0].count;
  const unsigned row_bytes = 4 * threads;
  std::string ptx = kHopperModuleStart + fmt::format(R"({{
.reg .b32 %t, %b, %own, %r<{}>;
.reg .b64 %in, %out, %da, %db;
.reg .pred %adds;
.shared .align 1024 .b8 tile[16384];
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x;
mad.wide.u32 %in, %b, {}, %in; mad.wide.u32 %out, %b, {}, %out;
mad.wide.u32 %in, %t, 4, %in; mad.wide.u32 %out, %t, 4, %out; mov.u32 %own, tile; mad.lo.u32 %own, %t, 16, %own;
)",
                                                     count, count * row_bytes, results * row_bytes);
  for (int i = 0; i < count; ++i) ptx += fmt::format("ld.global.b32 %r{}, [%in+{}];\n", i, i * row_bytes);
  ptx += body + "\n";
  for (int i = 0; i < results; ++i) ptx += fmt::format("st.global.b32 [%out+{}], %r{};\n", i * row_bytes, i);
  const std::size_t output_bytes = std::size_t{kBlocks} * results * row_bytes;
  return {std::move(name), {ptx + "ret;\n}\n", kBlocks, threads, draw_input(parts, threads), output_bytes}};
}

void add_moves(std::vector<NamedProbe>& probes) {
  const auto add = [&](const std::string& instruction, const std::string& before, const std::string& after) {
    const std::string name = instruction.substr(0, instruction.find(' '));
    probes.push_back(on_registers(name, 32, {{kS32, 4}, {kS32, 4}}, before + instruction + after));
  };
  const std::string fill = "st.shared.v4.b32 [%own], {%r4, %r5, %r6, %r7}; bar.sync 0;";
  for (const int count : {1, 2, 4}) {
    for (const char* turned : {"", ".trans"}) {
      const std::string form = fmt::format("matrix.sync.aligned.m8n8.x{}{}.shared.b16 ", count, turned);
      add("ld" + form + register_list(0, count) + ", [%own];", fill, "");
      add("st" + form + "[%own], " + register_list(0, count) + ";", fill,
          "bar.sync 0; ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%own];");
    }
  }
  add("movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1;", "", "");
}

struct Product {
  Element a, b, sum;
  const char* modifier = "";

  std::string types() const { return fmt::format("{}.{}.{}.{}", modifier, sum.name, a.name, b.name); }
};

const std::vector<Product> kProducts{{kF16, kF16, kF32},   {kF16, kF16, kF16},   {kBf16, kBf16, kF32},
                                     {kTf32, kTf32, kF32}, {kE4m3, kE4m3, kF32}, {kE5m2, kE4m3, kF32},
                                     {kE4m3, kE5m2, kF16}, {kS8, kU8, kS32},     {kU8, kS8, kS32, ".satfinite"}};

void add_mma(std::vector<NamedProbe>& probes, const Product& product, int rows, int row_bits) {
  const int sums = rows * product.sum.bits / 128, a = rows * row_bits / 1024, b = row_bits / 128;
  const std::string opcode = fmt::format("mma.sync.aligned.m{}n8k{}.row.col{}.{}", rows, row_bits / product.a.bits,
                                         product.types(), product.sum.name);
  probes.push_back(on_registers(opcode, 32, {{product.sum, sums}, {product.a, a}, {product.b, b}},
                                fmt::format("{0} {1}, {2}, {3}, {1};", opcode, register_list(0, sums),
                                            register_list(sums, a), register_list(sums + a, b))));
}

void add_mmas(std::vector<NamedProbe>& probes) {
  std::vector<Product> products = kProducts;
  products.push_back({kS4, kU4, kS32});
  for (const Product& product : products) {
    add_mma(probes, product, 16, 128);
    add_mma(probes, product, 16, 256);
    if (product.a.exponent_bits == 0) add_mma(probes, product, 8, 128);
  }
}

struct Wgmma {
  Product product;
  int columns = 24;
  int swizzle = 128;  // Bytes, of which 16 mean none.
  bool a_in_registers = false, transposes_a = false, transposes_b = false, negates = false;
};

// Whatever it describes lies within 8,192 bytes. The second step of K follows in the same rows if they are wide enough.
std::string describe(const char* name, int start, int swizzle, bool is_transposed, int step) {
  const std::uint64_t mode = swizzle == 16 ? 0 : 1 + static_cast<int>(swizzle < 128) + static_cast<int>(swizzle < 64);
  const std::uint64_t leading = swizzle == 16 ? 128 : 16 * swizzle, stride = swizzle == 16 ? 256 : 8 * swizzle;
  const int offset = start + step * (swizzle > 32 && !is_transposed ? 32 : 4096);
  return fmt::format(
      "mov.u32 %b, tile; add.u32 %b, %b, {1}; bfe.u32 %b, %b, 4, 14; cvt.u64.u32 {0}, %b;"
      "or.b64 {0}, {0}, {2:#x};\n",
      name, offset, mode << 62 | stride / 16 << 32 | leading / 16 << 16);
}

std::string constants_of(const Wgmma& form) {
  if (form.product.a.exponent_bits == 0) return "";
  std::string constants = form.negates ? ", -1, 1" : ", 1, 1";
  if (form.product.a.bits != 16) return constants;
  if (!form.a_in_registers) constants += form.transposes_a ? ", 1" : ", 0";
  return constants + (form.transposes_b ? ", 1" : ", 0");
}

// Two in a row. In half of the thread blocks, the first drops the sums that it is given.
void add_wgmma(std::vector<NamedProbe>& probes, const Wgmma& form) {
  constexpr int kThreads = 128, kTileWords = 16, kTileBytes = 4 * kTileWords * kThreads;
  const Product& product = form.product;
  const int sums = form.columns * product.sum.bits / 64;
  const std::string opcode =
      fmt::format("wgmma.mma_async.sync.aligned.m64n{}k{}{}", form.columns, 256 / product.a.bits, product.types());
  std::string body = fmt::format("setp.lt.u32 %adds, %b, {};\n", kBlocks / 2);
  for (int word = 0; word < 2 * kTileWords; word += 4)
    body += fmt::format("st.shared.v4.b32 [%own+{}], {};\n", word * 4 * kThreads, register_list(sums + word, 4));
  body += "fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;\n";
  for (int step = 0; step < 2; ++step) {
    body += describe("%da", 0, form.swizzle, form.transposes_a, step);
    body += describe("%db", kTileBytes, form.swizzle, form.transposes_b, step);
    body += fmt::format("{} {}, {}, %db, {}{};\n", opcode, register_list(0, sums),
                        form.a_in_registers ? register_list(sums + 4 * step, 4) : "%da", step == 0 ? "%adds" : "1",
                        constants_of(form));
  }
  body += "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;";
  const std::string name = fmt::format("{} swizzle {}{}{}", opcode, form.swizzle,
                                       form.a_in_registers ? " from registers" : "", constants_of(form));
  probes.push_back(
      on_registers(name, kThreads, {{product.sum, sums}, {product.a, kTileWords}, {product.b, kTileWords}}, body));
}

void add_wgmmas(std::vector<NamedProbe>& probes) {
  for (const Product& product : kProducts) {
    add_wgmma(probes, {.product = product});
    add_wgmma(probes, {.product = product, .columns = 8, .swizzle = 64, .a_in_registers = true, .negates = true});
  }
  for (const int swizzle : {16, 32, 64, 128}) {
    for (const bool transposes : {false, true})
      add_wgmma(probes, {kProducts[0], 64, swizzle, false, transposes, !transposes});
  }
}

}  // namespace

std::vector<NamedProbe> matrix_probes() {
  std::vector<NamedProbe> probes;
  add_moves(probes);
  add_mmas(probes);
  add_wgmmas(probes);
  return probes;
}

}  // namespace fp4check::testing
