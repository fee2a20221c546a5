#include "properties/prefetcher.hpp"

namespace fp4check {
namespace {

constexpr std::size_t kMostAhead = 128;
constexpr int kMostThreads = 8;

std::int64_t weight_of(const Recipe& recipe) {
  return (recipe.shape.m + recipe.placement.b_rows) * recipe.shape.k * recipe.shape.l * calls_in(recipe.relation);
}

}  // namespace

PreparedCase prepare_case(const Lab& lab, Case calls, const KnownFaults& known) {
  PreparedCase result{std::move(calls)};
  for (Call& call : result.calls.calls) {
    result.steered |= known.steer(call);
    result.doomed |= known.dooms(call);
  }
  if (result.doomed) return result;
  for (const Call& call : result.calls.calls) {
    result.prepared.push_back(lab.prepare(call, 1));
    result.coverage.add(call, result.prepared.back().allowances);
  }
  return result;
}

Prefetcher::Prefetcher(const Lab& lab, std::span<const Recipe> plan, KnownFaults known)
    : lab_(lab), plan_(plan), known_(std::move(known)) {
  for (int i = 0; i < std::clamp(usable_cores() - 2, 1, kMostThreads); ++i) threads_.emplace_back([this] { work(); });
}

Prefetcher::~Prefetcher() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  room_.notify_all();
}

bool Prefetcher::may_start() const {
  // An element ahead takes a little over a byte, in the problem and its image.
  static const std::int64_t most_elements = std::min<std::int64_t>(host_memory_bytes() / 8, 1 << 30);
  return started_ == taken_ ||
         (started_ < taken_ + kMostAhead && elements_ahead_ + weight_of(plan_[started_]) <= most_elements);
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    room_.wait(lock, [this] { return stopping_ || started_ == plan_.size() || may_start(); });
    if (stopping_ || started_ == plan_.size()) return;
    const std::size_t index = started_++;
    elements_ahead_ += weight_of(plan_[index]);
    if (started_ == plan_.size() || may_start()) room_.notify_one();
    lock.unlock();
    Batch batch;
    try {
      for (Case& calls : make_cases(plan_[index], lab_.contract()))
        batch.cases.push_back(prepare_case(lab_, std::move(calls), known_));
    } catch (...) {
      batch.error = std::current_exception();
    }
    lock.lock();
    ready_.emplace(index, std::move(batch));
    if (index == taken_) made_.notify_one();
  }
}

std::vector<PreparedCase> Prefetcher::next() {
  std::unique_lock lock(mutex_);
  made_.wait(lock, [this] { return ready_.contains(taken_); });
  Batch batch = std::move(ready_.extract(taken_).mapped());
  elements_ahead_ -= weight_of(plan_[taken_++]);
  // Waking a thread for every small case would cost more than the case.
  if (started_ - taken_ <= kMostAhead / 2) room_.notify_one();
  if (batch.error) std::rethrow_exception(batch.error);
  return std::move(batch.cases);
}

}  // namespace fp4check
