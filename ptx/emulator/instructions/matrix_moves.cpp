// ldmatrix, stmatrix and movmatrix. A row in shared memory counts as accessed by the lane that gives its address.
#include <cstring>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/accessing.hpp"
#include "ptx/emulator/instructions/whole_warp.hpp"

namespace fp4check::ptx::emulator::matrices {
namespace {

constexpr U32 kLineBytes = 16;
constexpr int kLinesOfARegister = 8;

// The rows of the matrices, in the order of the lanes that give their addresses.
using Lines = std::array<std::array<U8, kLineBytes>, kLanes>;

enum Arrangement : U8 { kStraight, kTransposedHalves, kTransposedBytes16x16, kTransposedBytes16x8 };

// Visits each element of a register of all lanes, together with its place in the lines.
template <Arrangement kArrangement, typename Visit>
void pair_up(Lines& lines, int index, U32* words, const Visit& visit) {
  const int first = index * kLinesOfARegister;
  // PTX ISA 9.7.14.5.15: four consecutive lanes hold a row.
  if (kArrangement == kStraight) return visit(words, &lines[first], sizeof(Row));
  constexpr int kSize = kArrangement == kTransposedHalves ? 2 : 1;
#pragma GCC unroll 32
  for (int lane = 0; lane < kLanes; ++lane) {
    const int g = lane / 4;
    const int t = lane % 4;
#pragma GCC unroll 4
    for (int i = 0; i < 4 / kSize; ++i) {
      // The same section: with .trans they hold a column.
      U8* place = nullptr;
      if (kArrangement == kTransposedHalves) place = &lines[first + 2 * t + i][std::size_t{2} * g];
      // SM100_U8x8_LDSM_T in cute/atom/copy_traits_sm100.hpp, less the exchange of bytes in cute/arch/copy_sm100.hpp.
      if (kArrangement == kTransposedBytes16x16) place = &lines[index / 2 * 16 + 4 * t + i][g + index % 2 * 8];
      // SM100_U8x4_STSM_T in cute/atom/copy_traits_sm100.hpp.
      if (kArrangement == kTransposedBytes16x8) place = &lines[first + 2 * t + i % 2][g + i / 2 * 8];
      visit(reinterpret_cast<U8*>(words + lane) + std::ptrdiff_t{i} * kSize, place, kSize);
    }
  }
}

constexpr auto kToRegister = [](void* element, const void* place, std::size_t size) {
  std::memcpy(element, place, size);
};
constexpr auto kToLines = [](const void* element, void* place, std::size_t size) { std::memcpy(place, element, size); };

Targets locate_lines(const Op& op, Warp& warp, int registers, Use use) {
  const Lanes lanes = kAllLanes >> (kLanes - registers * kLinesOfARegister);
  return locate_shared(op, warp, lanes, {op.space, op.slots[op.results], op.value, kLineBytes, kLineBytes, use});
}

// Sixteen packed elements come before the padding, and each goes to the low bits of a byte: see fp4_shift_A in
// cute/atom/mma_traits_sm120.hpp.
template <int kBits>
void read_line(const U8* from, std::array<U8, kLineBytes>& line) {
  if (kBits == 8) {
    std::memcpy(line.data(), from, kLineBytes);
    return;
  }
  for (std::size_t half = 0; half < 2; ++half) {
    U64 packed = 0;
    std::memcpy(&packed, from + half * kBits, kBits);
    for (int i = 0; i < 8; ++i) line[half * 8 + i] = static_cast<U8>(packed >> i * kBits & ((1 << kBits) - 1));
  }
}

template <Arrangement kArrangement, int kBits = 8>
void load_lines(const Op& op, Warp& warp, void* /*result*/) {
  const Targets targets = locate_lines(op, warp, op.results, Use::kRead);
  warp.block->shadow.read(op, warp, targets, 2 * kBits);
  warp.block->order.note_exchange(warp, kAllLanes);
  Lines lines;
  for_each_lane(targets.shared, [&](int lane) { read_line<kBits>(targets.at[lane], lines[lane]); });
  for (int i = 0; i < op.results; ++i) pair_up<kArrangement>(lines, i, warp.row<U32>(op.slots[i]), kToRegister);
  warp.block->work += U64{op.results} * ((kArrangement == kStraight ? 1 : 4) + (kBits == 8 ? 0 : 8));
}

template <Arrangement kArrangement>
void store_lines(const Op& op, Warp& warp, void* /*result*/) {
  const int registers = op.sources - 1;
  const Targets targets = locate_lines(op, warp, registers, Use::kWrite);
  Lines lines;
  for (int i = 0; i < registers; ++i) pair_up<kArrangement>(lines, i, warp.row<U32>(op.slots[1 + i]), kToLines);
  Lanes changed = 0;
  for_each_lane(targets.shared, [&](int lane) {
    if (std::memcmp(targets.at[lane], &lines[lane], kLineBytes) != 0) changed |= kLaneBits[lane];
    std::memcpy(targets.at[lane], &lines[lane], kLineBytes);
  });
  warp.block->shadow.write(op, warp, targets, kLineBytes, changed);
  warp.block->work += U64{op.sources} * (kArrangement == kStraight ? 2 : 5);
}

// PTX ISA 9.7.14.5.17.
void transpose_halves(const Op& op, Warp& warp, void* /*result*/) {
  Lines lines;
  pair_up<kStraight>(lines, 0, warp.row<U32>(op.slots[1]), kToLines);
  pair_up<kTransposedHalves>(lines, 0, warp.row<U32>(op.slots[0]), kToRegister);
  warp.block->work += 4;
}

int matrix_count(const Decoding& d) { return 1 << d.which({"x1", "x2", "x4"}); }

Handler loader_for(const Decoding& d) {
  if (d.has("m8n8")) return d.has("trans") ? load_lines<kTransposedHalves> : load_lines<kStraight>;
  if (d.has("m8n16")) return d.has("b4x16_p64") ? load_lines<kStraight, 4> : load_lines<kStraight, 6>;
  if (!d.has("b8x16")) return load_lines<kTransposedBytes16x16>;
  return d.has("b4x16_p64") ? load_lines<kTransposedBytes16x16, 4> : load_lines<kTransposedBytes16x16, 6>;
}

}  // namespace

void load(Decoding& d) {
  gather_warp(d);
  const Address address = d.address(1, d.space());
  Op op = access_op(loader_for(d), address);
  op.traits = kLoads | kExchanged;
  if (d.has("b6x16_p32")) note_shared_write(d, 4);  // So that its 12 bytes are whole cells.
  emit_fragment(d, op, matrix_count(d) * (d.has("m16n16") ? 2 : 1), {&address.base, 1});
}

void store(Decoding& d) {
  gather_warp(d);
  const Address address = d.address(0, d.space());
  std::vector<Value> sources = fragment_at(d, 1, matrix_count(d));
  sources.insert(sources.begin(), address.base);
  Handler handler = d.has("trans") ? store_lines<kTransposedHalves> : store_lines<kStraight>;
  if (d.has("m16n8")) handler = store_lines<kTransposedBytes16x8>;
  d.emit(access_op(handler, address), {}, sources);
}

void transpose(Decoding& d) {
  gather_warp(d);
  emit_fragment(d, {.run = transpose_halves, .traits = kSharesSources}, 1, fragment_at(d, 1, 1));
}

}  // namespace fp4check::ptx::emulator::matrices
