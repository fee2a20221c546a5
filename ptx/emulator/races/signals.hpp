// How blocks hand data to each other, by the PTX memory model: one fences and then signals with a strong write, and
// another reads that signal and then fences.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "ptx/emulator/races/fences.hpp"
#include "ptx/emulator/races/history.hpp"

namespace fp4check::ptx::emulator {

struct Flag;

// How many signals on each flag are known. Past a size it stands for all, which can only hide a race.
struct KnownSignals {
  std::map<const Flag*, U32> counts;
  bool is_all = false;

  void add(const Flag* flag, U32 count);
  void add(const KnownSignals& more);
};

// A place in memory that signals are written to. Whoever reads one has seen all that came before it there.
struct Flag {
  struct Signal {
    U32 number = 0;
    std::shared_ptr<const Clock> covered;  // The accesses of the sender's block that it hands over.
    bool is_wide = false;                  // To other blocks too.
  };

  U32 size = 0, count = 0;
  std::unordered_map<U32, std::vector<Signal>> signals_of_block;
  std::shared_ptr<const KnownSignals> passed_on;  // What the senders had seen. May be null.
};

using Flags = std::map<const U8*, Flag>;  // Of a launch.

// The side of one block. The lanes that act are a warp's active ones.
class Signals {
 public:
  // What a strong write of some lanes hands over.
  struct Message {
    std::shared_ptr<const Clock> to_own_block, to_all;
    KnownSignals known;
  };

  explicit Signals(Order& order) : order_(order) {}

  void begin(Flags& flags, U32 block);
  void fence(const Warp& warp, bool is_wide);
  void await_earlier_launch(const Warp& warp);

  Message compose(const Op& op, const Warp& warp);
  void send(const Message& message, const U8* at, U32 size);
  void receive(const Op& op, const Warp& warp, int lane, const U8* at, U32 size);
  // The same through an object in a cluster's shared memory. Sending releases, and receiving acquires.
  Message compose_release(const Warp& warp);
  void acquire(const Warp& warp, Lanes lanes, const U8* at);
  // Until one of these is so, a signal would hand nothing over.
  void note_global_access() { has_global_access_ = true; }
  bool has_news() const { return has_global_access_ || !receipts_.empty(); }
  // At a shuffle or vote, by which one lane may tell the others of its ticket.
  void share_receipts(const Warp& warp, Lanes lanes) {
    for (Receipt& receipt : receipts_) {
      if (receipt.step.warp == warp.index && (receipt.step.lanes & lanes) != 0) receipt.step.lanes |= lanes;
    }
  }

  // Whether that access of this launch was handed to the thread. A load through the L1 cache, which nothing keeps up
  // to date, also needs a fence after the signal.
  bool has_received(const Touch& touch, U32 thread, bool needs_fence) const;
  bool has_awaited_earlier_launch(U32 thread) const;
  bool has_polled() const { return has_polled_; }
  U32 time_of_latest_receipt() const { return latest_receipt_; }

 private:
  struct Receipt {
    Step step;
    const Flag* flag = nullptr;
    U32 count = 0;
    std::shared_ptr<const KnownSignals> passed_on;
    bool is_wide = false, is_fenced = false;
  };

  KnownSignals known_to(const Warp& warp) const;
  void keep(const Receipt& latest);
  bool hands_over(const Flag& flag, U32 count, const Touch& touch) const;
  bool is_fenced_for(const Receipt& receipt, U32 thread) const;
  bool knows_all() const;

  Order& order_;
  Flags* flags_ = nullptr;
  U32 block_ = 0, latest_receipt_ = 0;
  bool has_polled_ = false, has_global_access_ = false;
  Fences all_fences_{order_}, wide_fences_{order_};
  std::vector<Receipt> receipts_;
  std::vector<Step> launch_waits_;
};

}  // namespace fp4check::ptx::emulator
