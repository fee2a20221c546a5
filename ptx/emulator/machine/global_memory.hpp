// Global memory as a set of regions that are exact to the byte. Its addresses are not the host's.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ptx/emulator/races/history.hpp"

namespace fp4check::ptx::emulator {

struct Region {
  std::string name;
  U64 begin = 0, size = 0;
  U8* bytes = nullptr;
  bool is_writable = true;
  const U8* read_only_bytes = nullptr;  // If not null, a flag for each byte.
  // The whole object, of which a region may be one slice.
  U64 object_begin = begin, object_size = size;
  std::shared_ptr<History> history;  // Null if nothing can write to it.
};

// An allocation past this is a pool, of which a kernel uses little. Nothing may fill or copy so much at once.
inline constexpr U64 kMostBytesAtOnce = U64{4} << 30;

// Zeros that take no memory until they are written.
struct FreeBytes {
  U64 mapped_bytes;  // 0 for a few, which come from the heap.

  void operator()(U8* bytes) const;
};
using LazyBytes = std::unique_ptr<U8, FreeBytes>;
[[nodiscard]] LazyBytes lazy_bytes(U64 size);
// For bytes from that function. It gives whole pages back to the system.
void clear_lazily(U8* bytes, U64 size);

class GlobalMemory {
 public:
  // The caller keeps the bytes alive.
  void add(Region region);
  void remove(U64 begin);

  // Far from all else. No address is given out twice. Unless it is cleared, it counts as unwritten, and its first
  // megabytes hold NaN.
  const Region& allocate(std::string name, U64 size, bool is_cleared = false);
  // Zeroed, read-only, and below 2^32, since addresses of constants may be held in 32 bits.
  const Region& allocate_constant(std::string name, U64 size);
  // At an address that is the host's too.
  const Region& allocate_on_host(std::string name, U64 size);
  // False if no allocation begins there.
  bool free(U64 begin);

  // Whether a record of some allocation or variable passes the test.
  template <typename Test>
  bool has_allocation_with(const Test& test) const {
    return std::ranges::any_of(regions_, [&](const Region& region) {
      return region.history && owned_.contains(region.begin) && region.history->find_last(test);
    });
  }
  // Whether the address lies in one of the allocations that were freed last.
  bool was_freed(U64 address) const { return freed_at(address) != nullptr; }

  // The region that holds all those bytes, or null.
  const Region* find(U64 address, U64 size) const;
  // Such as "past the end of a", and the offset in words, for an access that no region holds.
  std::pair<std::string, std::string> describe_miss(U64 address, U64 size) const;

 private:
  struct Freed {
    U64 size = 0;
    LazyBytes kept;  // Memory at a host address, so that the host does not give that address out again.
  };

  const std::pair<const U64, Freed>* freed_at(U64 address) const;
  const Region& own(std::string name, U64& next, U64 size, bool is_cleared, bool is_writable);

  std::vector<U64> begins_;  // Sorted, like the regions.
  std::vector<Region> regions_;
  std::map<U64, LazyBytes> owned_;
  std::map<U64, Freed> freed_;
  std::deque<U64> freed_in_order_;
  U64 kept_bytes_ = 0;
  U64 next_allocation_ = U64{0x20} << 40, next_constant_ = kConstantsAt;
};

}  // namespace fp4check::ptx::emulator
