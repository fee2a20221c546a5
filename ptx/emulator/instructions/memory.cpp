// Loads, stores and the spaces that they reach.
#include <algorithm>
#include <cstring>
#include <vector>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/accessing.hpp"
#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator::memory {
namespace {

template <typename Element>
using WordFor = std::conditional_t<sizeof(Element) == 8, U64, U32>;

template <typename Element, int kCount>
struct Load {
  static void run(const Op& op, Warp& warp, void* /*result*/) {
    constexpr U32 kSize = sizeof(Element) * kCount;
    const Targets targets =
        locate(op, warp, warp.active, {op.space, op.slots[kCount], op.value, kSize, kSize, Use::kRead});
    if (targets.shared != 0) warp.block->shadow.read(op, warp, targets, kSize);
    if (targets.remote != 0) RemoteWatch::visit(op, warp, targets, kSize, Use::kRead);
    if (targets.watched != 0) GlobalWatch(op, warp, targets, kSize).read();
    warp.has_polled |= op.strength != Strength::kWeak;
    std::array<WordFor<Element>*, kCount> rows;
    for (int i = 0; i < kCount; ++i) rows[i] = warp.row<WordFor<Element>>(op.slots[i]);
    for_each_lane(warp.active, [&](int lane) {
      std::array<Element, kCount> elements;
      std::memcpy(&elements, targets.at[lane], kSize);
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) rows[i][lane] = elements[i];
    });
  }
};

template <typename Element, int kCount>
struct Store {
  static void run(const Op& op, Warp& warp, void* /*result*/) {
    constexpr U32 kSize = sizeof(Element) * kCount;
    const Targets targets = locate(op, warp, warp.active, {op.space, op.slots[0], op.value, kSize, kSize, Use::kWrite});
    std::optional<GlobalWatch> watch;
    if (targets.watched != 0) watch.emplace(op, warp, targets, kSize);
    Lanes changed = 0;
    for_each_lane(warp.active, [&](int lane) {
      std::array<Element, kCount> elements;
      for (int i = 0; i < kCount; ++i)
        elements[i] = static_cast<Element>(warp.row<WordFor<Element>>(op.slots[1 + i])[lane]);
      if (has_lane(targets.shared | targets.remote, lane) && std::memcmp(targets.at[lane], &elements, kSize) != 0)
        changed |= kLaneBits[lane];
      if (has_lane(targets.watched, lane)) watch->write(lane, &elements);
      std::memcpy(targets.at[lane], &elements, kSize);
    });
    if (targets.shared != 0) warp.block->shadow.write(op, warp, targets, kSize, changed);
    if (targets.remote != 0) RemoteWatch::visit(op, warp, targets, kSize, Use::kWrite, changed);
  }
};

template <template <typename, int> typename Mover>
Handler mover_for(const Type& type, int count) {
  const auto by_count = [count]<typename Element>(Element) {
    constexpr std::array kHandlers{Mover<Element, 1>::run, Mover<Element, 2>::run, Mover<Element, 4>::run,
                                   Mover<Element, 8>::run};
    return kHandlers[std::countr_zero(static_cast<U32>(count))];
  };
  if (type.bits == 128) return Mover<U64, 2>::run;
  if (type.bits <= 16) return type.bits == 8 ? by_count(U8{}) : by_count(U16{});
  return type.is_wide() ? by_count(U64{}) : by_count(U32{});
}

std::span<const Operand> vector_at(Decoding& d, std::size_t index) {
  const std::span<const Operand> items = d.items(index);
  if (std::ssize(items) != d.vector_size() || (d.type().bits == 128 && items.size() > 1))
    throw Unsupported("a vector of the wrong size");
  return items;
}

template <typename Word>
void broadcast_parameter(const Op& op, Warp& warp, void* result) {
  Word word = 0;
  std::memcpy(&word, &warp.block->launch->parameters[op.value], sizeof word);
  std::fill_n(static_cast<Word*>(result), kLanes, word);
}

// Most kernels start with dozens of parameter loads, which need none of the checks of other loads.
bool load_parameter(Decoding& d) {
  const Operand& address = d.operand(1);
  const Type& type = d.type();
  if (d.vector_size() > 1 || type.bits < 32 || type.bits > 64 || address.kind != Operand::Kind::kName) return false;
  const Binding* binding = d.surroundings.find(address.name);
  if (binding == nullptr || binding->space != Space::kParam) return false;
  const U64 offset = *d.graph().registers[binding->value.slot].constant - kParamWindow + address.value;
  if (offset >= d.kernel.parameter_bytes || offset + type.bytes() > d.kernel.parameter_bytes) return false;
  d.result(d.compute(type.is_wide() ? broadcast_parameter<U64> : broadcast_parameter<U32>, type.is_wide(), {}, offset));
  return true;
}

Strength strength_of(const Decoding& d) {
  if (d.has("volatile")) return Strength::kVolatile;
  return d.which({"relaxed", "acquire", "release"}) >= 0 ? Strength::kAtomic : Strength::kWeak;
}

void fill_with_zeros(const Op& op, Warp& warp, void* /*result*/) {
  for_each_lane(warp.active, [&](int lane) {
    const U64 size = warp.row<U64>(op.slots[1])[lane];
    if (size % 8 != 0 || size > kMaxSharedBytes) warp.fail(op, lane, FaultKind::kMisuse, "st.bulk has an illegal size");
    if (size == 0) return;
    const Targets targets = locate_shared(op, warp, kLaneBits[lane],
                                          {op.space, op.slots[0], op.value, static_cast<U32>(size), 8, Use::kWrite});
    std::memset(targets.at[lane], 0, size);
    warp.block->shadow.write(op, warp, targets, static_cast<U32>(size), kAllLanes);
  });
}

// The bytes mean nothing afterwards.
void discard_line(const Op& op, Warp& warp, void* /*result*/) {
  constexpr U32 kLine = 128;
  const Targets targets =
      locate(op, warp, warp.active, {Space::kGlobal, op.slots[0], op.value, kLine, kLine, Use::kWrite});
  std::array<U8, kLine> poison{};
  poison.fill(0xFF);
  GlobalWatch watch(op, warp, targets, kLine);
  for_each_lane(warp.active, [&](int lane) {
    watch.write(lane, poison.data());
    std::ranges::copy(poison, targets.at[lane]);
  });
}

U16 flag_traits(Decoding& d) {
  return d.which({"cg", "cv", "wt"}) >= 0 && d.vector_size() == 1 && !d.type().is_float() && !d.has("nc") ? kMayBeAFlag
                                                                                                          : 0;
}

}  // namespace

void load(Decoding& d) {
  if (load_parameter(d)) return;
  const Type& type = d.type();
  const std::span<const Operand> items = vector_at(d, 0);
  const Address address = d.address(1, d.space());
  ignore_policy(d, 2);
  std::vector<Value> results;
  results.reserve(items.size());
  if (type.bits == 128) {
    results = {d.fresh(true), d.fresh(true)};
  } else {
    for (const Operand& item : items) results.push_back({d.target(item, type).slot, type.bits});
  }
  Op op = access_op(mover_for<Load>(type, d.vector_size()), address);
  op.strength = strength_of(d);
  d.kernel.blocks_communicate |= op.strength != Strength::kWeak && address.space != Space::kShared;
  op.traits = kLoads | ordering_traits(d) | flag_traits(d) | (d.which({"cg", "cv"}) >= 0 ? kUncached : 0) |
              (d.has("nc") ? kReadOnly : 0);
  d.emit(op, results, {&address.base, 1});
  if (type.bits == 128) return d.result_halves({results[0], results[1]});
  for (std::size_t i = 0; i < items.size(); ++i) d.result(items[i], results[i], type);
}

void store(Decoding& d) {
  const Address address = d.address(0, d.space());
  ignore_policy(d, 2);
  const auto emit = [&](std::vector<Value> values, int count, U64 offset) {
    Op op = access_op(mover_for<Store>(d.type(), count), {address.space, address.base, address.offset + offset});
    op.strength = strength_of(d);
    op.traits = ordering_traits(d) | flag_traits(d);
    if (d.space() == Space::kShared || d.space() == Space::kGeneric) note_shared_write(d, d.type().bytes() * count);
    values.insert(values.begin(), address.base);
    d.emit(op, {}, values);
  };
  if (d.type().bits == 128) {
    const auto [low, high] = d.halves(1);
    return emit({low, high}, 1, 0);
  }
  const std::span<const Operand> items = vector_at(d, 1);
  // The elements that are written as _ keep their bytes.
  const bool has_gaps = std::ranges::any_of(items, &Operand::is_sink);
  std::vector<Value> values;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].is_sink()) continue;
    values.push_back(d.source(items[i], d.type()));
    if (has_gaps) emit({values.back()}, 1, i * d.type().bytes());
  }
  if (!has_gaps) emit(values, d.vector_size(), 0);
}

void fill(Decoding& d) {
  const Address address = d.address(0, d.space());
  if (d.operand(2).kind != Operand::Kind::kInteger || d.operand(2).value != 0)
    throw Unsupported("a value other than 0");
  note_shared_write(d, 8);
  const Type* size = d.register_type(d.operand(1));
  d.act(access_op(fill_with_zeros, address),
        {address.base, d.widened(d.source(1, size != nullptr ? *size : type_named("u64")), false)});
}

void discard(Decoding& d) {
  const Address address = d.address(0, Space::kGlobal);
  d.ignore_from(1);  // The size is always that of a line.
  d.act(access_op(discard_line, address), {address.base});
}

// Only shared addresses differ from their generic ones.
void convert_address(Decoding& d) {
  Value address = d.source(1);
  if (d.space() == Space::kShared && address.is_wide())
    address = sum_of(d, address, d.wide(d.has("to") ? 0 - kSharedWindow : kSharedWindow));
  d.result(address);
}

void test_space(Decoding& d) {
  constexpr auto kIsIn = [](U64 address, U32 space) {
    Space own = address >= kConstantsAt && (address & kWindowBits) == 0 ? Space::kConst : Space::kGlobal;
    if ((address & kWindowBits) == kSharedWindow) own = Space::kShared;
    if ((address & kWindowBits) == kLocalWindow) own = Space::kLocal;
    if ((address & kWindowBits) == kParamWindow) own = Space::kParam;
    return own == static_cast<Space>(space);
  };
  d.result(d.apply(kIsIn, d.source(1, type_named("u64")), d.word(static_cast<U32>(d.space()))), type_named("pred"));
}

}  // namespace fp4check::ptx::emulator::memory
