// A kernel, decoded once into operations on whole warps.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ptx/syntax/syntax.hpp"

namespace fp4check::ptx::emulator {

using U8 = std::uint8_t;
using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
using S32 = std::int32_t;
using S64 = std::int64_t;

using Extent = std::array<U32, 3>;
constexpr U64 volume(const Extent& extent) { return U64{extent[0]} * extent[1] * extent[2]; }

constexpr Extent position_in(const Extent& extent, U64 number) {
  return {static_cast<U32>(number % extent[0]), static_cast<U32>(number / extent[0] % extent[1]),
          static_cast<U32>(number / extent[0] / extent[1])};
}

inline constexpr int kLanes = 32;
using Lanes = U32;  // A bit for each.
inline constexpr Lanes kAllLanes = ~Lanes{0};

constexpr bool has_lane(Lanes lanes, int lane) { return (lanes >> lane & 1) != 0; }
constexpr int first_of(Lanes lanes) { return std::countr_zero(lanes); }

template <typename Visit>
[[gnu::always_inline]] inline void for_each_lane(Lanes lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_of(lanes));
}

inline constexpr auto kLaneBits = [] {
  std::array<Lanes, kLanes> bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = Lanes{1} << lane;
  return bits;
}();

template <typename Test>
[[gnu::always_inline]] inline Lanes lanes_where(const Test& test) {
  Lanes lanes = 0;
#ifdef __AVX2__
  using Eight = float __attribute__((vector_size(32), may_alias));
  alignas(32) std::array<U32, kLanes> masks;
#pragma omp simd
  for (int lane = 0; lane < kLanes; ++lane) masks[lane] = 0 - static_cast<U32>(test(lane));
#pragma GCC unroll 4
  for (int lane = 0; lane < kLanes; lane += 8) {
    lanes |= static_cast<Lanes>(__builtin_ia32_movmskps256(*reinterpret_cast<const Eight*>(&masks[lane]))) << lane;
  }
#else
  for (int lane = 0; lane < kLanes; ++lane) lanes |= static_cast<Lanes>(test(lane)) << lane;
#endif
  return lanes;
}

// Visits each key that the lanes hold once, with the lanes that hold it.
template <typename Key, typename Visit>
[[gnu::always_inline]] inline void for_each_group(Lanes lanes, const Key* keys, const Visit& visit) {
  while (lanes != 0) {
    const Key key = keys[first_of(lanes)];
    const Lanes alike = lanes & lanes_where([&](int lane) { return keys[lane] == key; });
    lanes &= ~alike;
    visit(key, alike);
  }
}

// A register of all lanes: 32 words, or 32 double words. A true predicate is a word of ones, and the bits above a
// value of 8 or 16 bits mean nothing.
struct alignas(64) Row {
  std::array<U32, kLanes> words;
};

// While decoding, a register's number. Then its byte offset among a warp's rows or, plus 1, among the constants.
using Slot = U32;

struct Op;
struct Warp;

// Does an operation for the warp's active lanes. Pure ones write all lanes of `result` instead.
using Handler = void (*)(const Op& op, Warp& warp, void* result);

// The operands of one group of lanes that have met.
struct Exchange {
  Lanes lanes = 0;
  std::array<const U32*, 3> in{};
  std::array<Row, 2> out;
  Lanes undefined = 0;  // Those whose first result comes from outside the group.
};
using Collective = void (*)(Exchange& exchange);

enum class Flow : std::uint8_t {
  kPlain,       // Leaves other lanes alone, or has a result that no other lane needs.
  kMerge,       // Pure, and the inactive lanes of its result must survive.
  kMergeWide,   // The same for a result of 64 bits.
  kBranch,      // `value` holds two blocks: the low word if the predicate holds, else the high word.
  kJump,        // `value` is the block.
  kLoop,        // The same, backward: the one way into the next round of a loop.
  kExit,        // Ends the active lanes.
  kCollective,  // Two results, the member mask, three inputs. `value` is the Collective.
  kBarrier,     // Results: the counts of true predicates and of threads. Sources: the barrier's number, its thread
                // count and the predicate. `value` holds BarrierFlags.
};

enum BarrierFlags : std::uint8_t { kWaits = 1, kAligned = 2 };

enum class Strength : std::uint8_t { kWeak, kVolatile, kAtomic };

// What the race checks need to know of an operation.
enum Traits : U16 {
  kLoads = 1,
  kBlockScope = 1 << 1,  // It is strong, or a fence, within its block alone.
  kAcquires = 1 << 2,
  kReleases = 1 << 3,
  kSwaps = 1 << 4,
  kReplaces = 1 << 5,        // An exchange.
  kUncached = 1 << 6,        // It passes the L1 cache by.
  kReadOnly = 1 << 7,        // It goes through a cache that takes the memory for constant during the launch.
  kAsyncProxy = 1 << 8,      // A bulk copy.
  kHandsOver = 1 << 9,       // Orders memory, but does not wait for the thread's loads as a block's barrier does.
  kUnused = 1 << 10,         // Nothing needs its result.
  kTakesData = 1 << 11,      // No branch depends on its result, so it is no poll.
  kLingers = 1 << 12,        // Its thread hands the memory over before it needs the result.
  kExchanged = 1 << 13,      // A shuffle, vote or the like needs its result.
  kSharesSources = 1 << 14,  // It needs the sources of all lanes, as a Collective does.
  kMayBeAFlag = 1 << 15,     // It loads or stores one integer past the L1 cache.
};

struct Op {
  Handler run = nullptr;
  Flow flow = Flow::kPlain;
  bool is_pure = false;
  std::uint8_t results = 0, sources = 0;
  Space space = Space::kGeneric;
  Strength strength = Strength::kWeak;
  U16 traits = 0;
  Place place = 0;
  U64 value = 0;
  std::array<Slot, 10> slots{};  // The results, then the sources.

  bool has(Traits trait) const { return (traits & trait) != 0; }
  bool may_wait() const { return flow == Flow::kCollective || flow == Flow::kBarrier; }
  std::span<const Slot> result_slots() const { return {slots.data(), results}; }
  std::span<const Slot> source_slots() const { return {slots.data() + results, sources}; }
};

// Where the spaces lie among generic addresses. Constants share the global space.
inline constexpr U64 kSharedWindow = U64{0xF001} << 48, kLocalWindow = U64{0xF002} << 48,
                     kParamWindow = U64{0xF003} << 48;
inline constexpr U64 kWindowBits = ~U64{0xFFFFFFFF}, kConstantsAt = 1 << 28;
inline constexpr U32 kStaticSharedAt = 1024, kMaxSharedBytes = 227 << 10;
inline constexpr U32 kDefaultSharedBytes = 48 << 10;  // More that is dynamic must be asked for.

struct SharedVariable {
  std::string name;
  U32 offset = 0, size = 0;
};

struct Parameter {
  U32 offset = 0, size = 0;
};

struct Kernel {
  std::string name;
  const SourceMap* sources = nullptr;
  std::string unsupported;  // If not empty, what keeps it from being run. It then has no operations.
  std::vector<Op> ops;
  // Of each basic block. A loop's blocks are contiguous and come before all that follows the loop, so lanes meet
  // again if those with the lowest position go first.
  std::vector<U32> block_starts;
  std::vector<Row> constants;
  U32 rows = 0;
  std::vector<U32> undefined_rows;  // Read on some path before they are written.

  std::vector<Parameter> parameters;
  U32 parameter_bytes = 0, frame_bytes = 0, static_shared_bytes = 0, dynamic_shared_at = 0;
  std::vector<SharedVariable> shared;
  U64 max_threads = 0, required_threads = 0;
  Extent required_cluster{};  // Zeros if it names none.
  bool has_pairs = false;     // Its module has instructions with .cta_group::2.

  bool cancels_clusters = false, maps_shared_addresses = false;
  U32 shadow_cell_bytes = 16;  // The size of its smallest write to shared memory.
  bool has_fence = false, has_shared_compare_and_swap = false;
  bool blocks_communicate = false;  // Through atomics or volatile loads.
  bool awaits_signals = false;      // It uses what one of those returns.
  bool has_block_scope = false, has_bulk_copy = false, has_proxy_fence = false, launches_dependents = false;
};

}  // namespace fp4check::ptx::emulator
