// tcgen05 but for its mma: allocations, moves to and from tensor memory, and waits (PTX ISA 9.7.16.7 to 9.7.16.12).
#include <cstring>

#include "ptx/emulator/instructions/landing.hpp"
#include "ptx/emulator/instructions/matrix_descriptor.hpp"
#include "ptx/emulator/instructions/whole_warp.hpp"

namespace fp4check::ptx::emulator::tensor_memory {
namespace {

using Area = TensorMemory::Area;

// How the registers of a warp lie in tensor memory, from the layouts of SM100_TMEM_LOAD in
// cute/atom/copy_traits_sm100.hpp.
struct MoveShape {
  std::string_view name;
  U32 rows, registers, columns;                          // The last two for each repeat.
  std::pair<U32, U32> (*place_of)(U32 lane, U32 index);  // Row and column.
};

constexpr auto kMoveShapes = std::to_array<MoveShape>({
    {"32x32b", 32, 1, 1, [](U32 lane, U32 i) { return std::pair(lane, i); }},
    {"16x64b", 16, 1, 2, [](U32 lane, U32 i) { return std::pair(lane / 4 + lane % 2 * 8, lane / 2 % 2 + 2 * i); }},
    {"16x128b", 16, 2, 4, [](U32 lane, U32 i) { return std::pair(lane / 4 + i % 2 * 8, lane % 4 + i / 2 * 4); }},
    {"16x256b", 16, 4, 8,
     [](U32 lane, U32 i) { return std::pair(lane / 4 + i / 2 % 2 * 8, lane % 4 * 2 + i % 2 + i / 4 * 8); }},
    {"16x32bx2", 16, 1, 1, [](U32 lane, U32 i) { return std::pair(lane % 16, i); }},
});

// What an operation's `value` holds for a move.
struct Move {
  U8 shape = 0, first = 0;
  bool is_packed = false;  // A register holds the low halves of two columns.
  bool stores = false;
  U32 second_half = 0;  // Where lanes 16 to 31 of 16x32bx2 begin.
};

Issuer issuer_of(const Op& op, const Warp& warp) { return {op, warp, first_of(warp.active)}; }

U32 uniform_word(const Op& op, const Warp& warp, int slot) {
  const U32* words = warp.row<U32>(op.slots[slot]);
  const int first = first_of(warp.active);
  if (const Lanes others = warp.active & lanes_where([&](int lane) { return words[lane] != words[first]; });
      others != 0)
    warp.fail(op, first_of(others), FaultKind::kMisuse, "the lanes of a warp give tcgen05 different operands");
  return words[first];
}

// DeepGEMM gives every warp the address of the first quarter, since the hardware puts in the warp's own.
U32 within_own_lanes(const Warp& warp, U32 address) {
  return address >> 16 < kLanes ? address + (warp.index % 4 * kLanes << 16) : address;
}

// Its last source is the address; the other slots are some of the registers.
void move_registers(const Op& op, Warp& warp, void* /*result*/) {
  const auto move = std::bit_cast<Move>(op.value);
  const MoveShape& shape = kMoveShapes.at(move.shape);
  const int count = op.results + op.sources - 1;
  const U32 address = within_own_lanes(warp, uniform_word(op, warp, count)), step = move.is_packed ? 2 : 1;
  TensorMemory& memory = warp.block->tensor_memory;
  const auto columns_of = [&](U32 registers) { return registers / shape.registers * shape.columns * step; };
  for (const U32 start : {address, address + move.second_half}) {
    memory.access_by_warp(issuer_of(op, warp), Area::at(start + columns_of(move.first), shape.rows, columns_of(count)),
                          move.stores ? Use::kWrite : Use::kRead);
    if (move.second_half == 0) break;
  }
  const Area origin = Area::at(address, 0, 0);
  for (int i = 0; i < count; ++i) {
    U32* registers = warp.row<U32>(op.slots[i]);
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto [row, column] = shape.place_of(lane, move.first + i);
      U32* word = memory.row(origin.row + row) + (origin.column + step * column + (lane < 16 ? 0 : move.second_half));
      if (!move.stores) {
        registers[lane] = move.is_packed ? (word[0] & 0xFFFF) | word[1] << 16 : word[0];
      } else if (move.is_packed) {
        word[0] = registers[lane] & 0xFFFF;
        word[1] = registers[lane] >> 16;
      } else {
        word[0] = registers[lane];
      }
    }
  }
  warp.block->work += 4 * static_cast<U64>(count);
}

void allocate_columns(const Op& op, Warp& warp, void* /*result*/) {
  const Issuer issuer = issuer_of(op, warp);
  const U32 address = warp.block->tensor_memory.allocate(issuer, uniform_word(op, warp, 1));
  // Each lane counts as a writer, so each may read it back at once.
  const Targets to = locate_shared(op, warp, warp.active, {op.space, op.slots[0], op.value, 4, 4, Use::kWrite});
  std::memcpy(to.at[issuer.lane], &address, sizeof address);
  warp.block->shadow.write(op, warp, to, 4, kLaneBits[issuer.lane]);
  warp.block->proxy_fences.add(warp);  // The manual names no proxy for this write, so it may be of either.
}

// What an operation's `value` holds for tcgen05.cp.
struct CopyShape {
  U8 rows = 0, row_bytes = 0;
  bool joins_neighbours = false;  // .warpx2::01_23
  bool is_pair = false;
  U32 spare = 0;
};

void copy_matrix(const Op& op, Warp& warp, void* /*result*/) {
  const auto shape = std::bit_cast<CopyShape>(op.value);
  for_each_lane(warp.active, [&](int lane) {
    const Issuer issuer{op, warp, lane};
    const Area area = Area::at(warp.row<U32>(op.slots[0])[lane], TensorMemory::kRows, shape.row_bytes / 4);
    for (Block* block : blocks_of_group(issuer, shape.is_pair)) {
      TensorMemory& memory = block->tensor_memory;
      std::vector<U8> rows(std::size_t{shape.rows} * shape.row_bytes);
      memory.begin_operation();
      MatrixDescriptor source(issuer, *block, warp.row<U64>(op.slots[1])[lane]);
      shape.rows == kLanes ? source.read_scales(rows) : source.read_k_major(0, shape.row_bytes, rows);
      memory.access_by_operation(issuer, area, Use::kWrite);
      for (U32 row = 0; row < area.rows; ++row) {
        const U32 from = shape.joins_neighbours ? row / 64 * 32 + row % 32 : row % shape.rows;
        std::memcpy(memory.row(row) + area.column, &rows[std::size_t{from} * shape.row_bytes], shape.row_bytes);
      }
      warp.block->work += 3 * U64{shape.rows};
    }
  });
}

// Its sources are the mbarrier, whether it is for a pair, and the mask of a multicast if it has one.
void commit_operations(const Op& op, Warp& warp, void* /*result*/) {
  const Targets flags = locate_shared(op, warp, warp.active, {op.space, op.slots[0], op.value, 8, 8, Use::kRead});
  for_each_lane(warp.active, [&](int lane) {
    const std::vector<Block*> group = blocks_of_group({op, warp, lane}, warp.row<U32>(op.slots[1])[lane] != 0);
    const std::vector<Block*> told = op.sources > 2
                                         ? blocks_named(op, warp, lane, warp.row<U32>(op.slots[2])[lane] & 0xFFFF)
                                         : std::vector{&owner_of(warp, flags, lane)};
    for (Block* block : told) {
      Mbarrier& barrier = block->async.mbarrier_at(op, warp, lane, offset_of(warp, flags, lane));
      for (Block* worker : group) barrier.commits.emplace_back(worker, worker->tensor_memory.operations());
      if (block == warp.block) {
        block->order.release(warp, kLaneBits[lane], barrier.arriving);
      } else if (block->cluster->is_watched()) {
        block->cluster->signal(warp, *block, barrier.offset, false);
      }
      barrier.arrive(op, warp, lane, 1);
    }
  });
}

}  // namespace

void allocate(Decoding& d) {
  gather_warp(d);
  d.kernel.has_bulk_copy = true;  // Its tensor cores work through the same proxy.
  const Address address = d.address(0, d.space());
  note_shared_write(d, 4);
  d.act(access_op(allocate_columns, address), {address.base, d.word_at(1)});
}

void deallocate(Decoding& d) {
  gather_warp(d);
  d.act({.run =
             [](const Op& op, Warp& warp, void*) {
               warp.block->tensor_memory.free(issuer_of(op, warp), uniform_word(op, warp, 0),
                                              uniform_word(op, warp, 1));
             }},
        {d.word_at(0), d.word_at(1)});
}

void relinquish(Decoding& d) {
  gather_warp(d);
  d.act({.run = [](const Op&, Warp& warp, void*) { warp.block->tensor_memory.relinquish(); }});
}

void move(Decoding& d) {
  constexpr std::size_t kRegistersOfAnOp = 8;
  const auto* shape = std::ranges::find_if(kMoveShapes, [&d](const MoveShape& one) { return d.has(one.name); });
  const U32 repeats = 1U << d.which({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
  Move move{.shape = static_cast<U8>(shape - kMoveShapes.begin()),
            .is_packed = d.has("pack::16b") || d.has("unpack::16b"),
            .stores = d.has("st")};
  const std::span<const Operand> items = d.items(move.stores ? d.operand_count() - 1 : 0);
  if (items.size() != std::size_t{shape->registers} * repeats || items.size() > 128)
    throw Unsupported("a vector of the wrong size");
  if (shape->name == "16x32bx2") move.second_half = static_cast<U32>(d.operand(move.stores ? 1 : 2).value);
  // A copy, since a load may overwrite the register that holds it.
  const Value address = d.apply([](U32 bits) { return bits; }, d.word_at(move.stores ? 0 : 1));
  gather_warp(d);
  for (std::size_t first = 0; first < items.size(); first += kRegistersOfAnOp) {
    const std::span<const Operand> some = items.subspan(first, std::min(kRegistersOfAnOp, items.size() - first));
    std::vector<Value> registers;
    for (const Operand& item : some)
      registers.push_back(move.stores ? d.source(item, d.type()) : d.target(item, d.type()));
    move.first = static_cast<U8>(first);
    const Op op{.run = move_registers,
                .space = Space::kShared,
                .traits = move.stores ? U16{0} : U16{kLoads},
                .value = std::bit_cast<U64>(move)};
    if (move.stores) {
      registers.push_back(address);
      d.emit(op, {}, registers);
      continue;
    }
    d.emit(op, registers, {&address, 1});
    for (std::size_t i = 0; i < some.size(); ++i) d.result(some[i], registers[i], d.type());
  }
}

void wait(Decoding& d) {
  gather_warp(d);
  constexpr Handler kAwait = [](const Op& op, Warp& warp, void*) {
    warp.block->tensor_memory.await(warp, static_cast<Use>(op.value));
  };
  d.act({.run = kAwait, .value = static_cast<U64>(d.has("wait::st") ? Use::kWrite : Use::kRead)});
}

void copy(Decoding& d) {
  constexpr auto kRowsAndBytes = std::to_array<std::pair<U8, U8>>({{128, 32}, {128, 16}, {64, 16}, {32, 16}});
  const auto [rows, bytes] = kRowsAndBytes.at(d.which({"128x256b", "128x128b", "64x128b", "32x128b"}));
  const CopyShape shape{rows, bytes, d.has("warpx2::01_23"), d.has("cta_group::2")};
  d.act({.run = copy_matrix, .value = std::bit_cast<U64>(shape)}, {d.word_at(0), d.source(1, type_named("b64"))});
}

void commit(Decoding& d) {
  // A generic address of shared memory ends in its shared one.
  const Address address = d.address(0, Space::kShared);
  std::vector sources{address.base, d.word(d.has("cta_group::2"))};
  if (d.has("multicast::cluster")) sources.push_back(d.source(1, type_named("b16")));
  Op op = access_op(commit_operations, address);
  op.traits = kHandsOver;
  d.emit(op, {}, sources);
}

}  // namespace fp4check::ptx::emulator::tensor_memory
