// ldmatrix, stmatrix and movmatrix against their definitions, and what the emulator reports of them.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "tests/ptx/emulator/instructions/warp_probe.hpp"

namespace fp4check::testing {
namespace {

using ::testing::ContainsRegex;

// The line, which is also the lane that gives its address, and the element in it.
using LinePlace = std::pair<int, int>;

struct Move {
  std::string modifiers;
  int registers, bits, packed_bits;
  LinePlace (*place)(int lane, int index, int element);

  bool loads() const { return !modifiers.starts_with("m16n8."); }
  bool stores() const { return modifiers.starts_with("m16n8.") || modifiers.starts_with("m8n8."); }
  std::string load() const {
    return fmt::format("ldmatrix.sync.aligned.{} {}, [%own];", modifiers, register_list(4, registers));
  }
  std::string store() const {
    return fmt::format("stmatrix.sync.aligned.{} [%own], {};", modifiers, register_list(4, registers));
  }
};

std::vector<Move> all_moves() {
  std::vector<Move> moves;
  for (const int n : {1, 2, 4}) {
    moves.push_back({fmt::format("m8n8.x{}.shared.b16", n), n, 16, 16,
                     [](int lane, int i, int e) { return LinePlace{8 * i + lane / 4, lane % 4 * 2 + e}; }});
    moves.push_back({fmt::format("m8n8.x{}.trans.shared::cta.b16", n), n, 16, 16,
                     [](int lane, int i, int e) { return LinePlace{8 * i + lane % 4 * 2 + e, lane / 4}; }});
    moves.push_back({fmt::format("m16n8.x{}.trans.shared.b8", n), n, 8, 8, [](int lane, int i, int e) {
                       return LinePlace{8 * i + lane % 4 * 2 + e % 2, lane / 4 + e / 2 * 8};
                     }});
    for (const auto& [type, bits] : {std::pair{"b8", 8}, {"b8x16.b6x16_p32", 6}, {"b8x16.b4x16_p64", 4}}) {
      if (bits < 8) {
        moves.push_back({fmt::format("m8n16.x{}.shared.{}", n, type), n, 8, bits,
                         [](int lane, int i, int e) { return LinePlace{8 * i + lane / 4, lane % 4 * 4 + e}; }});
      }
      if (n == 4) continue;
      moves.push_back({fmt::format("m16n16.x{}.trans.shared.{}", n, type), 2 * n, 8, bits, [](int lane, int i, int e) {
                         return LinePlace{i / 2 * 16 + lane % 4 * 4 + e, lane / 4 + i % 2 * 8};
                       }});
    }
  }
  return moves;
}

WarpRegisters random_registers() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  WarpRegisters registers{};
  for (auto& words : registers) std::ranges::generate(words, random);
  return registers;
}

// From the registers of one lane, taken as a string of bits.
std::uint32_t bits_at(const WarpRegisters& registers, int lane, int first, int count) {
  const std::uint64_t both = registers[first / 32][lane] | std::uint64_t{registers[first / 32 + 1][lane]} << 32;
  return both >> first % 32 & ((1U << count) - 1);
}

// The lines are in %r0 to %r3, and the fragments from %r4 on.
void expect_related(const Move& move, const WarpRegisters& registers) {
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < move.registers; ++i) {
      for (int e = 0; e < 32 / move.bits; ++e) {
        const auto [line, element] = move.place(lane, i, e);
        ASSERT_EQ(bits_at(registers, lane, 32 * (4 + i) + e * move.bits, move.bits),
                  bits_at(registers, line, element * move.packed_bits, move.packed_bits))
            << move.modifiers << ", lane " << lane << ", register " << i << ", element " << e;
      }
    }
  }
}

#define FILL_LINES "st.shared.v4.b32 [%own], {%r0, %r1, %r2, %r3};"
#define LOAD_X4 "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r4, %r5, %r6, %r7}, [%own];"
#define STORE_X4 "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%own], {%t, %t, %t, %t};"
constexpr const char* kMovmatrix = "movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r1;";

TEST(MatrixMoves, FollowTheirLayouts) {
  for (const Move& move : all_moves()) {
    if (move.loads()) expect_related(move, run_on_warp(FILL_LINES + move.load(), random_registers()));
    if (move.stores()) {
      expect_related(move,
                     run_on_warp(move.store() + "ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%own];", random_registers()));
    }
  }
}

TEST(MatrixMoves, TransposeInPlace) {
  const WarpRegisters before = random_registers();
  const WarpRegisters after = run_on_warp(kMovmatrix, before);
  const auto element = [](const WarpRegisters& registers, int row, int column) {
    return bits_at(registers, 4 * row + column / 2, 32 + column % 2 * 16, 16);
  };
  for (int i = 0; i < 64; ++i) EXPECT_EQ(element(after, i / 8, i % 8), element(before, i % 8, i / 8));
}

TEST(MatrixMoves, ReadPoisonWhereNothingWrote) { EXPECT_EQ(run_on_warp(LOAD_X4, {})[7][31], 0x7FFF7FFFU); }

TEST(MatrixMoves, IgnoreTheAddressesOfSpareLanes) {
  EXPECT_EQ(fault_on_warp("@!%low mov.u32 %own, 1; ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}, [%own];"), "");
  EXPECT_THAT(fault_on_warp("@!%low mov.u32 %own, 1;" LOAD_X4), ContainsRegex("misaligned"));
}

TEST(MatrixMoves, CheckTheirAddresses) {
  EXPECT_THAT(fault_on_warp("add.u32 %own, %own, 8;" STORE_X4), ContainsRegex("writes shared memory .* misaligned"));
  EXPECT_EQ(fault_on_warp("add.u32 %own, %own, 512;" LOAD_X4), "");
  EXPECT_THAT(fault_on_warp("add.u32 %own, %own, 528;" LOAD_X4), ContainsRegex("reads outside its shared memory"));
  const std::string generic = "ldmatrix.sync.aligned.m8n8.x1.b16 {%r0}, [%x];";
  EXPECT_EQ(fault_on_warp("cvt.u64.u32 %x, %own; cvta.shared.u64 %x, %x;" + generic), "");
  EXPECT_THAT(fault_on_warp("ld.param.u64 %x, [in];" + generic), ContainsRegex("must be in shared memory"));
}

TEST(MatrixMoves, Race) {
  const std::string other_warp = "xor.b32 %own, %own, 512;\n";
  const std::string used_load = LOAD_X4 "setp.eq.u32 %low, %r7, 12345; @%low trap;";
  EXPECT_EQ(fault_on_warp(STORE_X4 "bar.sync 0;" + other_warp + used_load, 64), "");
  EXPECT_THAT(fault_on_warp(STORE_X4 + other_warp + used_load, 64), ContainsRegex("a race.*k.cu:1"));
  EXPECT_EQ(fault_on_warp(STORE_X4 + other_warp + LOAD_X4, 64), "");
  EXPECT_THAT(fault_on_warp(STORE_X4 "bar.sync 0;\n" + used_load + other_warp + STORE_X4, 64),
              ContainsRegex("a race.*k.cu:3"));
  EXPECT_EQ(fault_on_warp(FILL_LINES "bar.warp.sync -1; xor.b32 %own, %own, 16;" + used_load), "");
  EXPECT_THAT(fault_on_warp(FILL_LINES "xor.b32 %own, %own, 16;" + used_load), ContainsRegex("a race"));
  // The whole warp has its values by then.
  EXPECT_EQ(fault_on_warp(used_load + "xor.b32 %own, %own, 16;" STORE_X4), "");
}

TEST(MatrixMoves, NeedTheWholeWarp) {
  EXPECT_THAT(fault_on_warp(LOAD_X4, 24), ContainsRegex("without all 32 lanes .* k.cu:1 .lane 24 has ended or"));
  EXPECT_THAT(fault_on_warp("@%low " STORE_X4), ContainsRegex("without all 32 lanes"));
  EXPECT_THAT(fault_on_warp("@%low " LOAD_X4 "@!%low " LOAD_X4), ContainsRegex("is at another one"));
  EXPECT_THAT(fault_on_warp("@%low " LOAD_X4 "bar.sync 0;"), ContainsRegex("lanes that never join it at k.cu:1"));
}

// Half of the lanes poll for so long that the others run ahead.
TEST(MatrixMoves, WaitForLanesThatAreLate) {
  EXPECT_EQ(fault_on_warp("@%low bra go; spin: add.u32 %r0, %r0, 1; setp.lt.u32 %p, %r0, 2000; @%p bra spin;"
                          "go: " LOAD_X4),
            "");
}

}  // namespace

std::vector<std::string> matrix_move_instructions() {
  std::vector<std::string> instructions{kMovmatrix};
  for (const Move& move : all_moves()) {
    if (move.loads()) instructions.push_back(move.load());
    if (move.stores()) instructions.push_back(move.store());
  }
  return instructions;
}

}  // namespace fp4check::testing
