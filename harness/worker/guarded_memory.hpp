// Gives each tensor an address with unmapped pages on both sides, one of which it may touch.
#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "harness/process/protocol.hpp"
#include "harness/worker/device.hpp"

namespace fp4check::worker {

class GuardedMemory {
 public:
  explicit GuardedMemory(Device& device);

  // Ends the last call's placements. With `new_addresses`, none of the addresses given out so far comes again soon.
  void begin_call(bool new_addresses);

  // Maps the tensor's segments and returns its base. Equal requests for one slot get equal addresses.
  Address place(std::size_t slot, const protocol::TensorRequest& tensor, std::span<const Segment> segments);

 private:
  struct Mapping {
    Address address;
    std::int64_t size;
  };

  // A reserved range that is handed out from one end to the other.
  struct Zone {
    Address start = 0;
    std::int64_t used = 0;
  };

  Address take(Zone& zone, std::int64_t size, std::int64_t gap);
  Address place_scattered(const protocol::TensorRequest& tensor, std::span<const Segment> segments);

  Device& device_;
  Zone compact_, scattered_;
  std::map<std::pair<std::size_t, std::int64_t>, Address> arenas_;  // By size. Mapping costs more than a small case.
  std::vector<Mapping> slices_;
};

}  // namespace fp4check::worker
