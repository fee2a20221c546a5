#include "harness/worker/guarded_memory.hpp"

#include <bit>

namespace fp4check::worker {
namespace {

constexpr std::int64_t kZoneBytes = std::int64_t{1} << 39;
constexpr std::int64_t kArenaGap = std::int64_t{1} << 25;
constexpr std::int64_t kScatteredGap = std::int64_t{1} << 32;  // An offset that wraps to a negative one lands in it.

// The base's distance from the start of `size` mapped bytes.
std::int64_t base_within(const protocol::TensorRequest& tensor, std::int64_t size) {
  if (tensor.guard == Guard::kAfter) return size - round_up(tensor.size, tensor.alignment);
  return tensor.guard == Guard::kBefore ? 0 : kSlack + tensor.alignment;
}

}  // namespace

GuardedMemory::GuardedMemory(Device& device) : device_(device) {}

void GuardedMemory::begin_call(bool new_addresses) {
  for (const Mapping& slice : slices_) device_.unmap(slice.address, slice.size);
  slices_.clear();
  if (!new_addresses) return;
  for (const auto& [key, address] : arenas_) device_.unmap(address, key.second);
  arenas_.clear();
  if (compact_.used > kZoneBytes / 2) compact_.used = 0;
}

Address GuardedMemory::take(Zone& zone, std::int64_t size, std::int64_t gap) {
  if (zone.start == 0) zone.start = device_.reserve(kZoneBytes);
  if (zone.used + size + 2 * gap > kZoneBytes) zone.used = 0;
  const Address address = zone.start + zone.used + gap;
  zone.used += size + gap;
  return address;
}

Address GuardedMemory::place(std::size_t slot, const protocol::TensorRequest& tensor,
                             std::span<const Segment> segments) {
  if (segments.size() > 1 || tensor.background) return place_scattered(tensor, segments);
  const auto wanted = static_cast<std::uint64_t>(std::max(tensor.size + 3 * kSlack, device_.page_size()));
  const auto size = static_cast<std::int64_t>(std::bit_ceil(wanted));
  auto arena = arenas_.find({slot, size});
  if (arena == arenas_.end()) {
    const Address address = take(compact_, size, kArenaGap);
    device_.map(address, size);
    arena = arenas_.emplace(std::pair(slot, size), address).first;
  }
  return arena->second + base_within(tensor, size);
}

Address GuardedMemory::place_scattered(const protocol::TensorRequest& tensor, std::span<const Segment> segments) {
  const std::int64_t page = device_.page_size();
  const std::int64_t size = round_up(tensor.size + 3 * kSlack, page);
  const Address start = take(scattered_, size, kScatteredGap);
  const std::int64_t base = base_within(tensor, size);
  if (tensor.background) {
    device_.map(start, size);
    slices_.push_back({start, size});
    device_.fill(start, size, *tensor.background);
    return start + base;
  }
  std::int64_t mapped = 0;
  for (const Segment& segment : segments) {
    const std::int64_t from = std::max(mapped, (base + segment.offset) / page * page);
    mapped = round_up(base + segment.offset + segment.size, page);
    if (mapped == from) continue;
    device_.map(start + from, mapped - from);
    slices_.push_back({start + from, mapped - from});
  }
  return start + base;
}

}  // namespace fp4check::worker
