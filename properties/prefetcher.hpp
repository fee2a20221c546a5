// Makes a plan's cases on spare cores while the kernel runs earlier ones, and hands them out in the plan's order.
#pragma once

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "properties/coverage.hpp"
#include "properties/lab.hpp"
#include "properties/recipe.hpp"
#include "properties/triggers.hpp"

namespace fp4check {

struct PreparedCase {
  Case calls;
  std::vector<PreparedCall> prepared;
  Coverage coverage;
  bool steered = false;
  bool doomed = false;  // Then it is not prepared.
};

[[nodiscard]] PreparedCase prepare_case(const Lab& lab, Case calls, const KnownFaults& known = {});

class Prefetcher {
 public:
  // The cases are steered around the faults that are known now.
  Prefetcher(const Lab& lab, std::span<const Recipe> plan, KnownFaults known = {});
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  // The cases of the next recipe.
  std::vector<PreparedCase> next();

 private:
  struct Batch {
    std::vector<PreparedCase> cases;
    std::exception_ptr error;
  };

  void work();
  bool may_start() const;

  const Lab& lab_;
  std::span<const Recipe> plan_;
  KnownFaults known_;
  std::mutex mutex_;
  std::condition_variable made_, room_;
  std::map<std::size_t, Batch> ready_;
  std::size_t started_ = 0, taken_ = 0;
  std::int64_t elements_ahead_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they end before what they use.
};

}  // namespace fp4check
