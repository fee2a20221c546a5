// A thread block: its warps, its shared memory and its barriers.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "ptx/emulator/machine/async.hpp"
#include "ptx/emulator/machine/cluster.hpp"
#include "ptx/emulator/machine/grid.hpp"
#include "ptx/emulator/machine/tensor_memory.hpp"
#include "ptx/emulator/machine/warp.hpp"
#include "ptx/emulator/machine/warpgroups.hpp"
#include "ptx/emulator/races/global_watch.hpp"
#include "ptx/emulator/races/order.hpp"
#include "ptx/emulator/races/remote_watch.hpp"
#include "ptx/emulator/races/shadow.hpp"

namespace fp4check::ptx::emulator {

// A block hangs after this many rounds in which no warp ends or touches a new address. That is a million passes of a
// loop, or this many polls.
inline constexpr U32 kRoundsOfAHang = 1 << 14;

class Block {
 public:
  const Launch* launch = nullptr;
  const Kernel* kernel = nullptr;
  const GlobalMemory* memory = nullptr;
  const Conditions* conditions = nullptr;
  LaunchWatch* launch_watch = nullptr;
  Footprint footprint;

  Extent id{};
  Cluster* cluster = &own_cluster_;
  U32 rank = 0;
  U64 number = 0, clock = 0;
  U64 work = 0;  // Since it started, in the units of Footprint::work.
  std::vector<U8> shared;
  Order order;
  Shadow shadow{*this};
  RemoteWatch remote_watch{*this};
  AsyncState async{*this};
  Signals signals{order};
  Fences proxy_fences{order};
  TensorReads tensor_reads{*this};
  TensorMemory tensor_memory{*this};
  Warpgroups warpgroups;

  // Call this once for a launch, then `start` for each of its blocks that this object runs.
  void prepare(const Launch& new_launch, const GlobalMemory& global_memory, const Conditions& new_conditions,
               LaunchWatch& watch);
  void start(U64 block_number);
  // In place of that. The cluster holds all its blocks.
  void start(const Extent& block_id, Cluster& shared_cluster, U32 own_rank);
  // Gives each warp a turn, in a seeded order. False once all have ended.
  bool run_round();

  // `threads` is 0 for all that have not ended.
  void arrive(Warp& warp, const Op& op, U32 barrier_number, U32 threads, U32 true_count);

  void note_address(U64 address) {
    U64& seen = recent_addresses_[address * 0x9E3779B97F4A7C15 >> 54];
    if (seen != address) idle_rounds_ = 0;
    seen = address;
  }
  bool has_ended() const { return live_ == 0; }
  bool is_live(U32 thread) const { return has_lane(warps_[thread / kLanes].live, static_cast<int>(thread % kLanes)); }
  LoadTrail& loads_of(U32 thread) { return warps_[thread / kLanes].loads; }
  U32 idle_rounds() const { return idle_rounds_; }
  [[noreturn]] void report_hang() const;

  std::string line_of(Place place) const { return kernel->sources->describe(place); }

 private:
  using Warps = U32;  // A bit for each.

  struct Barrier {
    Warps waiting = 0;
    U32 arrived_warps = 0, expected_threads = 0, true_count = 0, thread_count = 0;
    Clock clock;
  };

  void open_if_complete(Barrier& barrier);

  Cluster own_cluster_{};
  std::vector<Warp> warps_;
  std::vector<U8> turns_;
  Warps live_ = 0;
  std::array<Barrier, 16> barriers_;
  U64 random_ = 0;
  std::array<U64, 1024> recent_addresses_{};
  U32 idle_rounds_ = 0;
};

}  // namespace fp4check::ptx::emulator
