// Makes cases on spare cores while the kernel runs earlier ones, and hands them out in the order asked for.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "properties/cases/recipe.hpp"
#include "properties/coverage.hpp"
#include "properties/judge.hpp"
#include "properties/triage/known_faults.hpp"

namespace fp4check {

struct PreparedCase {
  Case calls;
  std::vector<PreparedCall> prepared;
  Coverage coverage;
  bool steered = false;
  bool would_crash = false;  // Then it is not prepared.
};

[[nodiscard]] PreparedCase prepare_case(const Judge& judge, Case calls, const KnownFaults& known = {}, int threads = 1);

struct Order {
  std::int64_t elements = 0;  // About how many it will hold.
  std::function<std::vector<Case>()> make;
  std::shared_ptr<const KnownFaults> known;  // To be steered around; may be null.
};

class Prefetcher {
 public:
  // `cores` are for it, for the thread that takes the cases and for the worker.
  explicit Prefetcher(const Judge& judge, int cores = usable_cores());
  // Orders a whole plan, which has to outlive it.
  Prefetcher(const Judge& judge, std::span<const Recipe> plan, const KnownFaults& known = {});
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  void order(std::vector<Order> orders);

  // The cases of the oldest order.
  std::vector<PreparedCase> next();

 private:
  struct Batch {
    std::vector<PreparedCase> cases;
    std::int64_t elements = 0;
    std::exception_ptr error;
  };

  void work();
  bool may_start() const;

  const Judge& judge_;
  std::mutex mutex_;
  std::condition_variable made_, room_;
  std::deque<Order> waiting_;
  std::map<std::size_t, Batch> ready_;
  std::size_t started_ = 0, taken_ = 0;
  std::int64_t elements_ahead_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they end before what they use.
};

}  // namespace fp4check
