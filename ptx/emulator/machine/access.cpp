#include "ptx/emulator/machine/access.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {
namespace {

// The object that an address falls in.
struct Span {
  U64 begin = 0, size = 0;
  const U8* bytes = nullptr;
  U64 lane_stride = 0;
  const Region* region = nullptr;
  Block* owner = nullptr;  // Of shared memory.
};

bool is_quiet(History& history, const Block& block, Use use) {
  const U32 writer = history.sole_writer.load(std::memory_order_relaxed);
  if (writer == 0) return false;
  const Moment& moment = block.launch->moment;
  const Sample* sample = block.conditions->sample;
  if (use == Use::kWrite || moment.concurrent(writer) != nullptr || (sample != nullptr && sample->is_partial())) {
    history.sole_writer = 0;
    return false;
  }
  if (const auto task = static_cast<U32>(moment.task); history.last_reader.load(std::memory_order_relaxed) != task)
    history.last_reader = task;
  return true;
}

// The variable that holds the offset or lies nearest; null for dynamic shared memory.
const SharedVariable* variable_near(const Kernel& kernel, U32 offset) {
  constexpr S64 kNearBytes = 64;  // Half the least gap between two variables.
  const S64 at = static_cast<S32>(offset) + kNearBytes;
  if (at >= kernel.dynamic_shared_at || kernel.shared.empty()) return nullptr;
  const SharedVariable* variable = &kernel.shared.back();
  while (variable != kernel.shared.data() && at < variable->offset) --variable;
  return variable;
}

class Locator {
 public:
  Locator(const Op& op, const Warp& warp, const Access& access)
      : op_(op), warp_(warp), block_(*warp.block), access_(access) {}

  Span span_of(U64 address, int lane) const {
    const U64 window = access_.space == Space::kGlobal ? 0 : address & kWindowBits;
    Span span;
    if (window == kSharedWindow) {
      span = shared_span(static_cast<U32>(address), lane);
    } else if (window == kLocalWindow) {
      span = {window, block_.kernel->frame_bytes, warp_.frames.data(), block_.kernel->frame_bytes};
    } else if (window == kParamWindow && access_.use == Use::kRead) {
      span = {window, block_.launch->parameters.size(), block_.launch->parameters.data()};
    } else if (const Region* region = block_.memory->find(address, access_.size)) {
      return {region->begin, region->size, region->bytes, 0, region};
    }
    if (access_.size > span.size || address - span.begin > span.size - access_.size)
      report_outside(address, lane, span);
    return span;
  }

  void check_write(const Region& region, U64 address, int lane) const {
    const U64 offset = address - region.begin;
    const U8* flags = region.read_only_bytes;
    if (region.is_writable &&
        std::all_of(flags + offset, flags + offset + access_.size, [](U8 flag) { return flag == 0; }))
      return;
    warp_.fail(op_, lane, FaultKind::kStrayWrite,
               fmt::format("it writes {} {}", region.is_writable ? "between the elements of" : "to the read-only",
                           region.name),
               details(fmt::format("offset {}", address - region.object_begin)));
  }

  [[noreturn]] void report_misaligned(U64 address, int lane) const {
    std::string object = (address & kWindowBits) == kLocalWindow ? "local memory" : "memory";
    if ((address & kWindowBits) == kSharedWindow) object = "shared memory";
    if (const Region* region = block_.memory->find(address, 1)) object = region->name;
    warp_.fail(op_, lane, FaultKind::kMisaligned, fmt::format("it {} {} through a misaligned address", verb(), object),
               details(fmt::format("{} past a multiple of {}", address % access_.alignment, access_.alignment)));
  }

 private:
  const char* verb() const { return verb_of(access_.use); }
  std::string details(std::string_view where) const {
    return fmt::format("{} byte{} at {}", access_.size, access_.size == 1 ? "" : "s", where);
  }

  Span shared_span(U32 address, int lane) const {
    Block* owner = block_.cluster->owner_of(address, block_);
    const U32 top = owner == nullptr ? 0 : address & ~kOffsetMask;
    if (owner == nullptr) owner = warp_.block;
    if (owner->has_ended())
      warp_.fail(op_, lane, FaultKind::kOutside,
                 fmt::format("it {} the shared memory of a block that has ended", verb()));
    const SharedVariable* variable = variable_near(*block_.kernel, address - top);
    const U32 begin = variable != nullptr ? variable->offset : block_.kernel->dynamic_shared_at;
    return {kSharedWindow + top + begin,
            variable != nullptr ? variable->size : block_.launch->dynamic_shared_bytes,
            owner->shared.data() + begin,
            0,
            nullptr,
            owner};
  }

  [[noreturn]] void report_outside(U64 address, int lane, const Span& span) const {
    auto [where, offset] = block_.memory->describe_miss(address, access_.size);
    if (span.begin != 0) {
      where = "outside its local memory or parameters";
      offset = fmt::format("offset {} of {} bytes", static_cast<S32>(address - span.begin), span.size);
    }
    if ((span.begin & kWindowBits) == kSharedWindow) {
      where = "outside its shared memory";
      offset = fmt::format(
          "{}, which has {}",
          describe_shared(*block_.kernel, static_cast<U32>(address - (span.begin & ~U64{kOffsetMask}))), span.size);
    }
    warp_.fail(op_, lane, FaultKind::kOutside, fmt::format("it {} {}", verb(), where), details(offset));
  }

  const Op& op_;
  const Warp& warp_;
  const Block& block_;
  const Access& access_;
};

[[gnu::always_inline]] inline Targets locate_all(const Op& op, Warp& warp, Lanes lanes, const Access& access,
                                                 const std::array<U64, kLanes>& addresses) {
  warp.block->work += 8;
  const Locator locator(op, warp, access);
  const U32 low_bits = access.alignment - 1;
  const Lanes misaligned =
      lanes & lanes_where([&](int lane) { return (static_cast<U32>(addresses[lane]) & low_bits) != 0; });
  if (misaligned != 0) locator.report_misaligned(addresses[first_of(misaligned)], first_of(misaligned));

  Targets targets;
  for (Lanes rest = lanes; rest != 0;) {
    const Span span = locator.span_of(addresses[first_of(rest)], first_of(rest));
    const U64 begin = span.begin;
    const U64 last = span.size - access.size;
    const Lanes inside = rest & lanes_where([&](int lane) { return addresses[lane] - begin <= last; });
    const U64 shift = reinterpret_cast<U64>(span.bytes) - begin;
    if (rest == lanes && span.lane_stride == 0) {
      warp.block->note_address(addresses[first_of(rest)]);
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) targets.at[lane] = reinterpret_cast<U8*>(addresses[lane] + shift);
    } else {
      for_each_lane(inside, [&](int lane) {
        targets.at[lane] = reinterpret_cast<U8*>(addresses[lane] + shift + lane * span.lane_stride);
      });
    }
    if (span.owner == warp.block) {
      targets.shared |= inside;
    } else if (span.owner != nullptr) {
      targets.remote |= inside;
      for_each_lane(inside, [&](int lane) { targets.owners[lane] = span.owner; });
    }
    const Region* region = span.region;
    if (access.use == Use::kWrite && region != nullptr &&
        (!region->is_writable || region->read_only_bytes != nullptr)) {
      for_each_lane(inside, [&](int lane) { locator.check_write(*region, addresses[lane], lane); });
    }
    if (region != nullptr && region->history && (region->is_writable || warp.block->launch->moment.overlapped != 0) &&
        !is_quiet(*region->history, *warp.block, access.use)) {
      targets.watched |= inside;
      for_each_lane(inside, [&](int lane) { targets.regions[lane] = region; });
    }
    rest &= ~inside;
  }
  return targets;
}

}  // namespace

Targets locate(const Op& op, Warp& warp, Lanes lanes, const Access& access) {
  alignas(64) std::array<U64, kLanes> addresses;
  const U64 offset = access.offset;
  if (access.space == Space::kShared) {
    const U32* bases = warp.row<U32>(access.address);
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = kSharedWindow | static_cast<U32>(bases[lane] + offset);
  } else {
    const U64* bases = warp.row<U64>(access.address);
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) addresses[lane] = bases[lane] + offset;
  }
  return locate_all(op, warp, lanes, access, addresses);
}

Targets locate_at(const Op& op, Warp& warp, int lane, U64 address, const Access& access) {
  alignas(64) std::array<U64, kLanes> addresses;
  addresses.fill(address);
  return locate_all(op, warp, kLaneBits[lane], access, addresses);
}

std::string describe_shared(const Kernel& kernel, U32 offset) {
  const SharedVariable* variable = variable_near(kernel, offset);
  if (variable != nullptr)
    return fmt::format("byte {} of {}", static_cast<S32>(offset - variable->offset), variable->name);
  return fmt::format("byte {} of dynamic shared memory", static_cast<S32>(offset - kernel.dynamic_shared_at));
}

}  // namespace fp4check::ptx::emulator
