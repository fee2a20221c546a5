// mma.sync against the manual's layouts on sums that are exact, and against the models of its rounding.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

#include "ptx/emulator/decode/float_codes.hpp"
#include "tests/ptx/emulator/instructions/warp_probe.hpp"

namespace fp4check::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::IsNan;

// A is from %r0 on, B from %r4, the scales in %r6 and %r7, and C and D from %r8 on.
struct Mma {
  std::string a, b, sum = "f32";
  int depth = 16, rows = 16;
  std::string modifiers, scale;
  int scales = 0, byte = 0, thread_a = 0, thread_b = 0;

  int bits() const { return modifiers.find("f8f6f4") != std::string::npos ? 8 : ptx::type_named(a).bits; }
  int sum_bits() const { return sum == "f16" ? 16 : 32; }
  std::string text() const {
    const std::string sums = register_list(8, rows * sum_bits() / 128);
    return fmt::format(
        "mma.sync.aligned.m{}n8k{}.row.col{}.{}.{}.{}.{}{} {}, {}, {}, {}{};", rows, depth, modifiers, sum, a, b, sum,
        scales == 0 ? "" : "." + scale, sums, register_list(0, rows * depth * bits() / 1024),
        register_list(4, depth * bits() / 128), sums,
        scales == 0 ? "" : fmt::format(", %r6, {{{0}, {1}}}, %r7, {{{0}, {2}}}", byte, thread_a, thread_b));
  }
};

Mma nvfp4_mma() { return {"e2m1", "e2m1", "f32", 64, 16, ".kind::mxf4nvf4.block_scale.scale_vec::4X", "ue4m3", 4}; }

std::vector<Mma> all_mmas() {
  std::vector<Mma> all{nvfp4_mma()};
  for (const int depth : {8, 16}) {
    all.insert(all.end(), {{"f16", "f16", "f32", depth},
                           {"f16", "f16", "f16", depth},
                           {"bf16", "bf16", "f32", depth},
                           {"tf32", "tf32", "f32", depth / 2},
                           {"e4m3", "e5m2", "f32", 2 * depth},
                           {"e5m2", "e4m3", "f16", 2 * depth},
                           {"s8", "u8", "s32", 2 * depth},
                           {"u8", "s8", "s32", 16, depth, ".satfinite"},
                           {"s4", "u4", "s32", 4 * depth},
                           {"u4", "s4", "s32", 32, depth}});
  }
  int turn = 0;
  for (const char* a : {"e4m3", "e5m2", "e3m2", "e2m3", "e2m1"}) {
    all.push_back({a, "e2m1", "f32", 32, 16, ".kind::f8f6f4"});
    all.push_back({"e3m2", a, "f16", 32, 16, ".kind::f8f6f4"});
    all.push_back(
        {a, "e2m3", "f32", 32, 16, ".kind::mxf8f6f4.block_scale", "ue8m0", 1, turn % 4, turn % 2, 3 - turn % 4});
    ++turn;
  }
  const std::string kind = ".block_scale.kind::mxf4";
  all.insert(all.end(), {{"e2m1", "e2m1", "f32", 64, 16, kind, "ue8m0", 2, 2, 1, 3},
                         {"e2m1", "e2m1", "f32", 64, 16, kind + "nvf4.scale_vec::2X", "ue8m0", 2, 0, 0, 2},
                         {"e2m1", "e2m1", "f32", 64, 16, kind + "nvf4.scale_vec::4X", "ue8m0", 4, 0, 1, 1}});
  return all;
}

std::uint32_t code_of(double value, const std::string& name, int container) {
  const ptx::Type& type = ptx::type_named(name);
  if (!type.is_float()) return static_cast<std::uint32_t>(static_cast<std::int64_t>(value));
  if (name == "ue8m0") return std::isnan(value) ? 0xFF : 127 + std::ilogb(value);
  const std::uint32_t code = ptx::emulator::encode(value, type.format, ptx::emulator::Rounding::kNearestEven);
  if (name == "tf32") return code << 13 | 0x1FFF;
  return name == "e2m1" && container == 8 ? code << 2 : code;
}

void put_bits(std::uint32_t& word, int index, int bits, std::uint32_t code) {
  const std::uint32_t mask = ~0U >> (32 - bits) << index * bits;
  word = (word & ~mask) | (code << index * bits & mask);
}

// Places single elements as PTX ISA 9.7.14.3 and 9.7.14.5 say.
struct Matrices {
  Mma mma;
  WarpRegisters registers{};

  void set_a(int row, int k, double value) {
    const int each = 32 / mma.bits();
    put_bits(registers[k / (4 * each) * (mma.rows / 8) + row / 8][row % 8 * 4 + k / each % 4], k % each, mma.bits(),
             code_of(value, mma.a, mma.bits()));
  }
  void set_b(int k, int column, double value) {
    const int each = 32 / mma.bits();
    put_bits(registers[4 + k / (4 * each)][column * 4 + k / each % 4], k % each, mma.bits(),
             code_of(value, mma.b, mma.bits()));
  }
  void set_scale_a(int row, int index, double value) {
    put_bits(registers[6][row % 8 * 4 + 2 * mma.thread_a + row / 8], mma.byte + index, 8, code_of(value, mma.scale, 8));
  }
  void set_scale_b(int index, int column, double value) {
    put_bits(registers[7][column * 4 + mma.thread_b], mma.byte + index, 8, code_of(value, mma.scale, 8));
  }
  void set_c(int row, int column, double value) {
    const int each = 32 / mma.sum_bits();
    const int i = row / 8 * 2 + column % 2;
    put_bits(registers[8 + i / each][row % 8 * 4 + column / 2], i % each, mma.sum_bits(), code_of(value, mma.sum, 32));
  }
};

void expect_product(const Mma& mma, std::mt19937& random) {
  const auto draw = [&](const std::string& type) {
    const auto steps = static_cast<int>(random() % 9);
    if (type[0] == 'u' || type[0] == 's') return (steps - (type[0] == 's' ? 4 : 0)) * (type[1] == '8' ? 31.0 : 1.0);
    return (steps - 4) / 2.0;
  };
  Matrices given{mma};
  Matrices expected{mma};
  for (const int i : {6, 7}) given.registers[i].fill(~0U);  // NaN, in the scales that are not selected.
  std::array<std::array<double, 64>, 24> lines{};           // The rows of A, then the columns of B.
  for (int line = 0; line < mma.rows + 8; ++line) {
    const bool is_row = line < mma.rows;
    double scale = 1;
    for (int k = 0; k < mma.depth; ++k) {
      if (mma.scales != 0 && k * mma.scales % mma.depth == 0) {
        scale = std::ldexp(mma.scale == "ue4m3" ? 1.5 : 1, static_cast<int>(random() % 4) - 2);
        const int index = k * mma.scales / mma.depth;
        is_row ? given.set_scale_a(line, index, scale) : given.set_scale_b(index, line - mma.rows, scale);
      }
      const double value = draw(is_row ? mma.a : mma.b);
      is_row ? given.set_a(line, k, value) : given.set_b(k, line - mma.rows, value);
      lines[line][k] = value * scale;
    }
  }
  for (int i = 0; i < mma.rows * 8; ++i) {
    double sum = i - 50;
    given.set_c(i / 8, i % 8, sum);
    for (int k = 0; k < mma.depth; ++k) sum += lines[i / 8][k] * lines[mma.rows + i % 8][k];
    expected.set_c(i / 8, i % 8, sum);
  }
  const WarpRegisters results = run_on_warp(mma.text(), given.registers);
  for (int i = 8; i < 12; ++i) ASSERT_EQ(results[i], expected.registers[i]) << mma.text();
}

TEST(Mma, MultipliesInEveryForm) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const Mma& mma : all_mmas()) expect_product(mma, random);
}

std::string quad_mma(bool a_by_row, bool b_by_row, int c_bits, int d_bits) {
  return fmt::format("mma.sync.aligned.m8n8k4.{}.{}.f{}.f16.f16.f{} {}, {{%r0, %r1}}, {{%r4, %r5}}, {};",
                     a_by_row ? "row" : "col", b_by_row ? "row" : "col", d_bits, c_bits, register_list(8, d_bits / 4),
                     register_list(8, c_bits / 4));
}

// PTX ISA 9.7.14.5.1.
void expect_quad_products(bool a_by_row, bool b_by_row, int c_bits, int d_bits) {
  const auto a = [](int lane, int row, int k) { return (lane / 4 % 4 + 3 * row + k * k) % 11; };
  const auto b = [](int lane, int k, int column) { return (lane / 4 % 4 * 2 + column * column + 5 * k) % 13; };
  WarpRegisters given{};
  WarpRegisters expected{};
  for (int lane = 0; lane < 32; ++lane) {
    const int high = lane / 16 * 4;
    const int own = lane % 4;
    for (int i = 0; i < 4; ++i) {
      put_bits(given[i / 2][lane], i % 2, 16,
               code_of(a_by_row ? a(lane, own + high, i) : a(lane, i + high, own), "f16", 16));
      put_bits(given[4 + i / 2][lane], i % 2, 16,
               code_of(b_by_row ? b(lane, own, i + high) : b(lane, i, own + high), "f16", 16));
    }
    const auto put_sums = [&](WarpRegisters& registers, int bits, int depth) {
      for (int i = 0; i < 8; ++i) {
        const int row = high + (bits == 16 ? own : (lane & 1) + (i & 2));
        const int column = bits == 16 ? i : (i & 4) + (lane & 2) + (i & 1);
        int sum = 8 * row + column;
        for (int k = 0; k < depth; ++k) sum += a(lane, row, k) * b(lane, k, column);
        put_bits(registers[8 + i * bits / 32][lane], i % (32 / bits), bits,
                 code_of(sum, bits == 16 ? "f16" : "f32", 32));
      }
    };
    put_sums(given, c_bits, 0);
    put_sums(expected, d_bits, 4);
  }
  const std::string text = quad_mma(a_by_row, b_by_row, c_bits, d_bits);
  const WarpRegisters results = run_on_warp(text, given);
  for (int i = 8; i < 16; ++i) ASSERT_EQ(results[i], expected[i]) << text;
}

TEST(Mma, MultipliesInQuadPairs) {
  for (const auto& [c_bits, d_bits] : {std::pair{16, 16}, {16, 32}, {32, 32}}) {
    for (int layouts = 0; layouts < 4; ++layouts) expect_quad_products(layouts % 2 == 1, layouts >= 2, c_bits, d_bits);
  }
}

struct Term {
  int k;
  double a, b, scale = 1;  // The scale is that of both.
};

double first_sum(const Mma& mma, int architecture, double c, const std::vector<Term>& terms) {
  Matrices given{mma};
  given.set_c(0, 0, c);
  for (const Term& term : terms) {
    given.set_a(0, term.k, term.a);
    given.set_b(term.k, 0, term.b);
    if (mma.scales == 0) continue;
    given.set_scale_a(0, term.k * mma.scales / mma.depth, term.scale);
    given.set_scale_b(term.k * mma.scales / mma.depth, 0, term.scale);
  }
  const std::uint32_t bits = run_on_warp(mma.text(), given.registers, architecture)[8][0];
  if (mma.sum == "s32") return static_cast<std::int32_t>(bits);
  return ptx::emulator::decode(bits & ~0U >> (32 - mma.sum_bits()), ptx::type_named(mma.sum).format);
}

TEST(Mma, CutsTermsBelowTheLargestExponent) {
  const Mma half{"f16", "f16"};
  const std::vector<Term> cancelling{{0, 1, -1}, {1, 0x1p-12, 0x1.cp-12}};
  EXPECT_EQ(first_sum(half, 80, 1, cancelling), 0x1p-24);
  EXPECT_EQ(first_sum(half, 90, 1, cancelling), 0x1.8p-24);
  // Ampere has cancelled the others before it comes to the ninth.
  const std::vector<Term> late{{0, 1, -1}, {8, 0x1p-14, 0x1p-14}};
  EXPECT_EQ(first_sum(half, 80, 1, late), 0x1p-28);
  EXPECT_EQ(first_sum(half, 120, 1, late), 0);
  // A subnormal counts as 2^-14.
  EXPECT_EQ(first_sum(half, 90, 0x1p-30, {{0, 0x1p-24, 0x1p14}}), 0x1p-10);

  const Mma eight{"e4m3", "e4m3", "f32", 32};
  EXPECT_EQ(first_sum(eight, 89, 1, {{0, 0x1p-6, 0x1.8p-7}}), 1 + 0x1p-13);
  EXPECT_EQ(first_sum(eight, 120, 1, {{0, 0x1p-6, 0x1.8p-7}}), 1 + 0x1.8p-13);

  EXPECT_EQ(first_sum(nvfp4_mma(), 120, 0x1.cp-18, {{0, 1, 1, 256}, {1, 1, -1, 256}}), 0x1.8p-18);
  EXPECT_EQ(first_sum(nvfp4_mma(), 120, 0x1.cp-18, {{0, 1, 0, 256}, {1, 0, 1, 256}}), 0x1.cp-18);
}

TEST(Mma, RoundsFloatsTowardZeroAndHalvesToNearest) {
  EXPECT_EQ(first_sum({"f16", "f16"}, 90, -1, {{0, 0x1p-12, -0x1.8p-12}}), -1);
  EXPECT_EQ(first_sum({"f16", "f16", "f16"}, 90, 2048, {{0, 1, 1}}), 2048);
  EXPECT_EQ(first_sum({"f16", "f16", "f16"}, 90, 2048, {{0, 1, 3}}), 2052);
  EXPECT_EQ(first_sum({"f16", "f16", "f16"}, 90, 65504, {{0, 4, 4}}), INFINITY);
  EXPECT_EQ(first_sum({"bf16", "bf16"}, 90, 0, {{0, 0x1p-100, 0x1.cp-48}}), 0x1.8p-148);
  EXPECT_EQ(first_sum({"bf16", "bf16"}, 90, 0, {{0, 0x1p100, 0x1p100}, {1, 0x1p100, -0x1p100}}), 0);
}

TEST(Mma, PassesOnInfinityAndNan) {
  EXPECT_EQ(first_sum({"f16", "f16"}, 90, 1, {{0, INFINITY, -2}}), -INFINITY);
  EXPECT_THAT(first_sum({"f16", "f16"}, 90, INFINITY, {{0, INFINITY, -2}}), IsNan());
  EXPECT_THAT(first_sum({"bf16", "bf16"}, 90, 1, {{0, INFINITY, 0}}), IsNan());
  EXPECT_THAT(first_sum({"e4m3", "e4m3"}, 120, 1, {{0, NAN, 0}}), IsNan());
  for (const Mma& mma : all_mmas()) {
    if (mma.scales == 0) continue;
    EXPECT_THAT(first_sum(mma, 120, 1, {{0, 0, 0, NAN}}), IsNan()) << mma.text();
  }
}

TEST(Mma, WrapsOrSaturatesIntegers) {
  EXPECT_EQ(first_sum({"s8", "s8", "s32"}, 80, INT32_MAX, {{0, 1, 1}}), INT32_MIN);
  EXPECT_EQ(first_sum({"s8", "s8", "s32", 16, 16, ".satfinite"}, 80, INT32_MAX, {{0, 1, 1}}), INT32_MAX);
  EXPECT_EQ(first_sum({"s8", "s8", "s32", 16, 16, ".satfinite"}, 80, INT32_MIN, {{0, 1, -1}}), INT32_MIN);
}

TEST(Mma, ReportsMisuse) {
  Mma mma = nvfp4_mma();
  EXPECT_EQ(fault_on_warp(mma.text()), "");
  EXPECT_THAT(fault_on_warp("@%low ret;\n" + mma.text()), ContainsRegex("without all 32 lanes of its warp at k.cu:2"));
  mma.thread_a = 2;
  EXPECT_THAT(fault_on_warp(mma.text()), ContainsRegex("selector .* k.cu:1 .byte 0 and thread 2 for A"));
  mma.thread_a = 0;
  mma.byte = 2;
  EXPECT_THAT(fault_on_warp(mma.text()), ContainsRegex("selector .*byte 2"));
}

}  // namespace

std::vector<std::string> mma_instructions() {
  std::vector<std::string> instructions{quad_mma(true, false, 16, 16), quad_mma(true, false, 32, 32)};
  for (const Mma& mma : all_mmas()) instructions.push_back(mma.text());
  return instructions;
}

}  // namespace fp4check::testing
