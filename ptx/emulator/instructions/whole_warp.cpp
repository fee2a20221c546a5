#include "ptx/emulator/instructions/whole_warp.hpp"

#include <fmt/core.h>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/numbers.hpp"

namespace fp4check::ptx::emulator {
namespace {

// The lanes that have not ended have met by now, but perhaps from different instructions.
void require_all_lanes(const Op& op, Warp& warp, void* /*result*/) {
  if (warp.active == kAllLanes) return;
  const int absent = first_of(~warp.active);
  warp.fail(op, first_of(warp.active), FaultKind::kWrongMask,
            "a matrix instruction runs without all 32 lanes of its warp",
            fmt::format("lane {} {}", absent,
                        has_lane(warp.live, absent) ? "is at another one" : "has ended or was never launched"));
}

std::span<const Operand> list_at(Decoding& d, std::size_t index, int count) {
  const std::span<const Operand> items = d.items(index);
  if (std::ssize(items) != count) throw Unsupported("a vector of the wrong size");
  return items;
}

}  // namespace

void gather_warp(Decoding& d) {
  constexpr Collective kMeet = [](Exchange& /*group*/) {};
  d.emit({.flow = Flow::kCollective, .value = reinterpret_cast<U64>(kMeet)}, std::array{d.fresh(false), d.fresh(false)},
         std::array{d.word(kAllLanes), d.word(0), d.word(0), d.word(0)});
  d.act({.run = require_all_lanes});
}

void poll(Decoding& d, const Op& test) {
  const U32 waiting = d.new_block(), after = d.new_block();
  d.jump(waiting);
  d.continue_in(waiting);
  const Value holds = d.fresh(false);
  d.emit(test, {&holds, 1}, {});
  d.branch(holds, after, waiting);
  d.continue_in(after);
}

std::vector<Value> fragment_at(Decoding& d, std::size_t index, int count) {
  std::vector<Value> words;
  for (const Operand& item : list_at(d, index, count)) {
    const bool is_number = item.kind != Operand::Kind::kName && item.kind != Operand::Kind::kInteger;
    words.push_back(d.source(item, type_named(is_number ? "f32" : "b32")));
  }
  return words;
}

void emit_fragment(Decoding& d, const Op& op, int count, std::span<const Value> sources) {
  std::vector<Value> words;
  for (const Operand& item : list_at(d, 0, count)) words.push_back(d.target(item, type_named("b32")));
  d.emit(op, words, sources);
  assign_fragment(d, words);
}

void assign_fragment(Decoding& d, std::span<const Value> words) {
  const std::span<const Operand> items = list_at(d, 0, static_cast<int>(words.size()));
  for (std::size_t i = 0; i < words.size(); ++i) d.result(items[i], words[i], type_named("b32"));
}

std::vector<Value> sums_at(Decoding& d, std::size_t index, const Type& type, int count) {
  if (type.format != kF16) return fragment_at(d, index, count);
  std::vector<Value> sums;
  for (const Value pair : fragment_at(d, index, count / 2)) {
    for (const int first : {0, 16}) sums.push_back(half_to_float(d, field_of(d, pair, first, 16)));
  }
  return sums;
}

void assign_sums(Decoding& d, std::span<const Value> sums, const Type& type) {
  if (type.format != kF16) return assign_fragment(d, sums);
  std::vector<Value> pairs;
  for (std::size_t i = 0; i < sums.size(); i += 2) {
    pairs.push_back(joined(d, float_to_half(d, sums[i]), float_to_half(d, sums[i + 1]), 16));
  }
  assign_fragment(d, pairs);
}

}  // namespace fp4check::ptx::emulator
