// Instructions that the lanes of a warp, or the warps of a block, run together.
#include <algorithm>

#include "ptx/emulator/instructions/numbers.hpp"

namespace fp4check::ptx::emulator::collectives {
namespace {

using Results = std::array<Value, 2>;

Results meet(Decoding& d, Collective collective, Value mask, Value a, Value b, Value c, U16 traits = 0) {
  const Results results{d.fresh(false), d.fresh(false)};
  d.emit({.flow = Flow::kCollective, .traits = traits, .value = reinterpret_cast<U64>(collective)}, results,
         std::array{mask, a, b, c});
  return results;
}

Results meet(Decoding& d, Collective collective, Value mask, Value a) {
  return meet(d, collective, mask, a, d.word(0), d.word(0));
}

// For a result of the form d or d|p.
void deliver(Decoding& d, const Results& results) {
  const std::span<const Operand> operands = d.items(0);
  d.result(operands[0], results[0], type_named("b32"));
  if (operands.size() > 1) d.result(operands[1], results[1], type_named("pred"));
}

void give_all(Exchange& group, U32 first, bool second = false) {
  group.out[0].words.fill(first);
  group.out[1].words.fill(stored(second));
}

enum Direction : U8 { kUp, kDown, kButterfly, kIndexed };

template <Direction kDirection>
void shuffle_lanes(Exchange& group) {
  const U32* values = group.in[0];
  const U32* offsets = group.in[1];
  const U32* limits = group.in[2];
  Row sources;
#pragma omp simd
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto offset = static_cast<int>(offsets[lane] & 31);
    const auto segment = static_cast<int>(limits[lane] >> 8 & 31);
    const int limit = (lane & segment) | (static_cast<int>(limits[lane] & 31) & ~segment);
    int source = (lane & segment) | (offset & ~segment);
    if (kDirection == kUp) source = lane - offset;
    if (kDirection == kDown) source = lane + offset;
    if (kDirection == kButterfly) source = lane ^ offset;
    const bool is_in_range = kDirection == kUp ? source >= limit : source <= limit;
    sources.words[lane] = is_in_range ? source : lane;
    group.out[1].words[lane] = stored(is_in_range);
  }
  for (int lane = 0; lane < kLanes; ++lane) group.out[0].words[lane] = values[sources.words[lane]];
  group.undefined = group.lanes & lanes_where([&](int lane) { return (group.lanes >> sources.words[lane] & 1) == 0; });
}

Lanes ayes_of(const Exchange& group) {
  return group.lanes & lanes_where([&](int lane) { return group.in[0][lane] != 0; });
}

Lanes equals_of(const Exchange& group, int lane) {
  return group.lanes & lanes_where([&](int other) {
           return group.in[0][other] == group.in[0][lane] && group.in[1][other] == group.in[1][lane];
         });
}

template <auto kCombine>
void reduce_lanes(Exchange& group) {
  U32 total = group.in[0][first_of(group.lanes)];
  for_each_lane(group.lanes & (group.lanes - 1), [&](int lane) { total = kCombine(total, group.in[0][lane]); });
  give_all(group, total);
}

constexpr auto kAdd = [](U32 a, U32 b) { return a + b; };
constexpr auto kLeast = [](U32 a, U32 b) { return std::min(a, b); };
constexpr auto kGreatest = [](U32 a, U32 b) { return std::max(a, b); };
constexpr auto kAnd = [](U32 a, U32 b) { return a & b; };
constexpr auto kOr = [](U32 a, U32 b) { return a | b; };
constexpr auto kXor = [](U32 a, U32 b) { return a ^ b; };

// Floats as unsigned keys in the same order. A NaN becomes the key that always wins, or the one that never does.
Value reduce_floats(Decoding& d, Collective extreme) {
  constexpr auto kToKey = [](U32 bits, U32 kept, U32 for_nan) {
    bits &= kept;
    if ((bits & 0x7FFFFFFF) > 0x7F800000) return for_nan;
    return static_cast<S32>(bits) < 0 ? ~bits : bits | 0x80000000;
  };
  const Value key = d.apply(kToKey, d.source(1), d.word(d.has("abs") ? 0x7FFFFFFF : ~0U),
                            d.word(d.has("max") == d.has("NaN") ? ~0U : 0));
  return d.apply([](U32 best) { return std::bit_cast<float>(static_cast<S32>(best) < 0 ? best & 0x7FFFFFFF : ~best); },
                 meet(d, extreme, d.word_at(2), key)[0]);
}

}  // namespace

void shuffle(Decoding& d) {
  constexpr std::array<Collective, 4> kShuffles{shuffle_lanes<kUp>, shuffle_lanes<kDown>, shuffle_lanes<kButterfly>,
                                                shuffle_lanes<kIndexed>};
  deliver(d, meet(d, kShuffles[d.which({"up", "down", "bfly", "idx"})], d.source(4), d.source(1), d.source(2),
                  d.source(3)));
}

void vote(Decoding& d) {
  constexpr std::array<Collective, 4> kVotes{
      [](Exchange& group) { give_all(group, stored(ayes_of(group) == group.lanes)); },
      [](Exchange& group) { give_all(group, stored(ayes_of(group) != 0)); },
      [](Exchange& group) { give_all(group, stored(ayes_of(group) == 0 || ayes_of(group) == group.lanes)); },
      [](Exchange& group) { give_all(group, ayes_of(group)); }};
  deliver(d, meet(d, kVotes[d.which({"all", "any", "uni", "ballot"})], d.word_at(2), d.predicate(1)));
}

void match(Decoding& d) {
  constexpr Collective kAny = [](Exchange& group) {
    give_all(group, 0);
    for_each_lane(group.lanes, [&](int lane) { group.out[0].words[lane] = equals_of(group, lane); });
  };
  constexpr Collective kAll = [](Exchange& group) {
    const bool agree = equals_of(group, first_of(group.lanes)) == group.lanes;
    give_all(group, agree ? group.lanes : 0, agree);
  };
  const Value whole = d.source(1);
  const Value high = whole.is_wide() ? field_of(d, whole, 32, 32) : d.word(0);
  deliver(d, meet(d, d.has("any") ? kAny : kAll, d.word_at(2), d.narrowed(whole), high, d.word(0)));
}

void reduce(Decoding& d) {
  constexpr std::array<Collective, 6> kReductions{reduce_lanes<kLeast>, reduce_lanes<kGreatest>, reduce_lanes<kAdd>,
                                                  reduce_lanes<kAnd>,   reduce_lanes<kOr>,       reduce_lanes<kXor>};
  const int operation = d.which({"min", "max", "add", "and", "or", "xor"});
  if (d.type().is_float()) return d.result(reduce_floats(d, kReductions[operation]));
  const Value bias = d.word(operation < 2 && d.type().is_signed() ? 0x80000000 : 0);
  d.result(bit_xor(d, meet(d, kReductions[operation], d.word_at(2), bit_xor(d, d.source(1), bias))[0], bias));
}

void elect(Decoding& d) {
  constexpr Collective kElect = [](Exchange& group) {
    give_all(group, first_of(group.lanes));
    group.out[1].words[first_of(group.lanes)] = stored(true);
  };
  deliver(d, meet(d, kElect, d.word_at(1), d.word(0)));
}

void active_mask(Decoding& d) {
  d.result(d.compute([](const Op&, Warp& warp, void* result) { static_cast<Row*>(result)->words.fill(warp.active); },
                     false, {}));
}

// No other warp-wide instruction orders memory.
void warp_barrier(Decoding& d) {
  meet(d, [](Exchange& group) { give_all(group, 0); }, d.word_at(0), d.word(0), d.word(0), d.word(0), kHandsOver);
}

void barrier(Decoding& d) {
  const bool reduces = d.has("red");
  const std::size_t first = reduces ? 1 : 0;
  const bool has_count = d.operand_count() > (reduces ? 3 : 1);
  const std::array sources{d.word_at(first), has_count ? d.word_at(first + 1) : d.word(0),
                           reduces ? d.predicate(d.operand_count() - 1) : d.word(0)};
  const Results counts{d.fresh(false), d.fresh(false)};
  const bool is_aligned = d.opcode() == "bar" || d.has("aligned");
  d.emit({.flow = Flow::kBarrier, .value = (d.has("arrive") ? 0 : U64{kWaits}) | (is_aligned ? U64{kAligned} : 0)},
         counts, sources);
  if (!reduces) return;
  if (d.has("popc")) return d.result(counts[0]);
  d.result(
      d.apply([](U32 ayes, U32 needed) { return ayes >= needed; }, counts[0], d.has("and") ? counts[1] : d.word(1)));
}

}  // namespace fp4check::ptx::emulator::collectives
