// wgmma (PTX ISA 9.7.15). A warp's 16 rows are a row of the tiles of mma.sync, with the same registers. So one
// operation fetches the factors, and one for each tile adds their products.
#include <fmt/format.h>

#include <cstring>

#include "ptx/emulator/instructions/fragments.hpp"
#include "ptx/emulator/instructions/matrix_descriptor.hpp"
#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/instructions/whole_warp.hpp"

namespace fp4check::ptx::emulator::tensor {
namespace {

constexpr U32 kBytesOfARow = 32, kMostTiles = 32, kPanelBytes = 8 * kBytesOfARow;

enum FetchSlots : U8 { kTypeOfA, kTypeOfB, kDescriptorOfB, kFirstOfA };

// It fits the value of an operation.
struct WideForm {
  U8 tiles = 0, tile = 0;
  bool transposes_a = false, transposes_b = false, negates_a = false, negates_b = false;
  bool sums_in_half = false, saturates = false;
};

// Nothing runs between the operations of one instruction.
thread_local struct {
  Factors factors;
  Element element_of_b;
  std::array<U8, std::size_t{kMostTiles} * kPanelBytes> rows_of_b;
} fetched;

Element element_in(const Op& op, const Warp& warp, int slot) {
  const Type& type = **warp.row<const Type*>(op.slots[slot]);
  return {static_cast<U8>(type.bits), type.kind, type.format};
}

void unpack_words(std::array<U32, kLanes> words, int index, const Element& element, bool negates, Panel& panel) {
  const U32 signs = ~0U / (~0U >> (32 - element.bits)) << (element.bits - 1);
  for (U32& word : words) word ^= negates ? signs : 0;
  unpack_register(words.data(), index, element, panel);
}

// Lane 4g + t would hold word t of each half of row g.
void unpack_rows(const U8* rows, const Element& element, bool negates, Panel& panel) {
  for (std::size_t half = 0; half < 2; ++half) {
    std::array<U32, kLanes> words{};
    for (std::size_t g = 0; g < 8; ++g) std::memcpy(&words[4 * g], rows + g * kBytesOfARow + 16 * half, 16);
    unpack_words(words, static_cast<int>(half), element, negates, panel);
  }
}

void fetch_factors(const Op& op, Warp& warp, void* /*result*/) {
  const auto form = std::bit_cast<WideForm>(op.value);
  const Issuer issuer{op, warp, 0};
  warp.block->warpgroups.issue(issuer);
  const auto read = [&](int slot, U32 first, bool is_transposed, std::span<U8> rows) {
    const MatrixDescriptor matrix(issuer, *warp.block, *warp.row<U64>(op.slots[slot]),
                                  MatrixDescriptor::Family::kWgmma);
    is_transposed ? matrix.read_mn_major(first, kBytesOfARow, 2, rows) : matrix.read_k_major(first, kBytesOfARow, rows);
  };
  fetched.element_of_b = element_in(op, warp, kTypeOfB);
  read(kDescriptorOfB, 0, form.transposes_b, std::span(fetched.rows_of_b).first(std::size_t{form.tiles} * kPanelBytes));

  const Element element = element_in(op, warp, kTypeOfA);
  if (op.sources > kFirstOfA + 1) {
    for (int i = 0; i < 4; ++i)
      unpack_words(warp.row<Row>(op.slots[kFirstOfA + i])->words, i / 2, element, form.negates_a,
                   fetched.factors.a[i % 2]);
    return;
  }
  std::array<U8, std::size_t{2} * kPanelBytes> rows{};
  read(kFirstOfA, warp.index % Warpgroups::kWarps * kRows, form.transposes_a, rows);
  for (std::size_t half = 0; half < 2; ++half)
    unpack_rows(&rows[half * kPanelBytes], element, form.negates_a, fetched.factors.a[half]);
}

void add_to_tile(const Op& op, Warp& warp, void* /*result*/) {
  const auto form = std::bit_cast<WideForm>(op.value);
  const Element& element = fetched.element_of_b;
  const int depth = 256 / element.bits;
  unpack_rows(&fetched.rows_of_b[std::size_t{form.tile} * kPanelBytes], element, form.negates_b, fetched.factors.b);
  warp.block->work += 70 + 5 * depth;
  if (element.kind != TypeKind::kFloat)
    return accumulate<S32>(op, warp,
                           [&](Tile<S32>& sums) { add_integers(fetched.factors, depth, form.saturates, sums); });
  Model model = model_of(90, element.bits, form.sums_in_half);
  if (element.bits == 8) model.kept_bits = model.result_bits = 13;
  accumulate<float>(op, warp, [&](Tile<float>& sums) { add_products(fetched.factors, depth, model, sums); });
}

void test_groups(const Op& op, Warp& warp, void* result) {
  const bool have_ended = warp.block->warpgroups.try_to_wait(warp, static_cast<U32>(op.value));
  warp.has_polled |= !have_ended;
  std::fill_n(static_cast<U32*>(result), kLanes, stored(have_ended));
}

// Reads the constants that follow the predicate.
WideForm wide_form_of(Decoding& d, bool has_descriptor_of_a) {
  WideForm form{.sums_in_half = d.type().format == kF16, .saturates = d.has("satfinite")};
  for (U32 tiles = 1; tiles <= kMostTiles; ++tiles) {
    if (d.has(fmt::format("m64n{}k{}", 8 * tiles, 256 / d.type(1).bits))) form.tiles = static_cast<U8>(tiles);
  }
  if (form.tiles == 0) throw Unsupported("such a shape");
  std::size_t index = 4;
  const auto next_is = [&](int value) {
    if (index == d.operand_count()) return false;
    return static_cast<int>(d.operand(index++).value) == value;
  };
  form.negates_a = next_is(-1);
  form.negates_b = next_is(-1);
  form.transposes_a = has_descriptor_of_a && next_is(1);
  form.transposes_b = next_is(1);
  return form;
}

}  // namespace

void multiply_in_warpgroup(Decoding& d) {
  const bool has_descriptor_of_a = d.operand(1).kind != Operand::Kind::kList;
  WideForm form = wide_form_of(d, has_descriptor_of_a);
  d.kernel.has_bulk_copy = true;  // It works through the same proxy.
  gather_warp(d);
  std::vector sources{d.pointer(&d.type(1)), d.pointer(&d.type(2)), d.source(2, type_named("b64"))};
  for (const Value word : has_descriptor_of_a ? std::vector{d.source(1, type_named("b64"))} : fragment_at(d, 1, 4))
    sources.push_back(word);
  d.emit({.run = fetch_factors, .traits = kSharesSources, .value = std::bit_cast<U64>(form)}, {}, sources);

  const Value adds = d.apply([](U32 holds) { return holds != 0; }, d.predicate(3));
  std::vector<Value> sums = sums_at(d, 0, d.type(), 4 * form.tiles);
  for (; form.tile < form.tiles; ++form.tile) {
    const std::span<Value> own = std::span(sums).subspan(std::size_t{4} * form.tile, 4);
    std::vector<Value> addends;
    for (Value& sum : own) addends.push_back(chosen(d, adds, std::exchange(sum, d.fresh(false)), d.word(0)));
    d.emit({.run = add_to_tile, .value = std::bit_cast<U64>(form)}, own, addends);
  }
  assign_sums(d, sums, d.type());
}

void fence_warpgroup(Decoding& d) {
  gather_warp(d);
  d.act({.run = [](const Op&, Warp& warp, void*) { warp.block->warpgroups.fence(warp); }});
}

void commit_warpgroup(Decoding& d) {
  gather_warp(d);
  d.act({.run = [](const Op&, Warp& warp, void*) { warp.block->warpgroups.commit(warp); }});
}

void await_warpgroup(Decoding& d) {
  gather_warp(d);
  poll(d, {.run = test_groups, .value = d.operand(0).value});
}

}  // namespace fp4check::ptx::emulator::tensor
