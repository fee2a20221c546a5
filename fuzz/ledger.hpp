// What the jobs of a hunt have seen, together. Safe on any thread.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "fuzz/dispatch.hpp"
#include "fuzz/pool.hpp"
#include "properties/check.hpp"

namespace fp4check::fuzz {

struct Summary {
  CheckResult result;
  Dispatch dispatch;
  std::int64_t marks = 0;
};

class Ledger {
 public:
  // Told of each distinct finding at once, one at a time. `replayed` is the index of the saved case that showed it.
  using Listener = std::function<void(const Finding& finding, std::optional<std::size_t> replayed)>;

  explicit Ledger(Listener listener) : listener_(std::move(listener)) {}

  void add(const Counts& counts, const Dispatch& dispatch, const std::vector<Mark>& marks);

  // One that is `doubtful` was examined with no regard to the known faults, and may be one of them by another name. It
  // is kept only if it has both another cause and other conditions than any so far.
  void add(const Finding& finding, std::optional<std::size_t> replayed, bool doubtful);

  // Without the findings, which may be large.
  [[nodiscard]] Summary counts() const;
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] std::size_t finding_count() const;

  // The first reason stands. An empty one is the planned end.
  void stop(const std::string& reason);
  // The same, and safe in a signal handler.
  void interrupt() { interrupted_ = true; }
  bool was_interrupted() const { return interrupted_; }
  bool stopped() const { return stopped_ || interrupted_; }

 private:
  Listener listener_;
  mutable std::mutex mutex_;
  Summary counts_;
  Findings findings_;
  MarkSet marks_;
  std::atomic<bool> stopped_ = false, interrupted_ = false;
};

}  // namespace fp4check::fuzz
