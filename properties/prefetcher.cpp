#include "properties/prefetcher.hpp"

namespace fp4check {
namespace {

constexpr std::size_t kMostAhead = 512;
constexpr int kMostThreads = 12;

std::int64_t weight_of(const Recipe& recipe) {
  constexpr std::int64_t kElementsOfAFloat = 8, kElementsOfAnOutput = 40;
  const Shape& shape = recipe.shape;
  const std::int64_t rows = shape.m + recipe.placement.b_rows + kElementsOfAFloat * (shape.n - 1);
  return (rows * shape.k * shape.l + kElementsOfAnOutput * shape.outputs()) * calls_in(recipe.relation);
}

}  // namespace

PreparedCase prepare_case(const Judge& judge, Case calls, const KnownFaults& known, int threads) {
  PreparedCase result{std::move(calls)};
  for (Call& call : result.calls.calls) {
    judge.convention().fit(call.problem);
    result.steered |= known.steer(call);
    result.would_crash |= known.would_crash(call);
  }
  if (result.would_crash) return result;
  for (const Call& call : result.calls.calls) {
    result.prepared.push_back(judge.prepare(call, threads));
    result.prepared.back().excuse = known.excuse_for(call, judge.contract());
    result.coverage.add(call, result.prepared.back().allowances);
  }
  return result;
}

Prefetcher::Prefetcher(const Judge& judge, int cores) : judge_(judge) {
  for (int i = 0; i < std::clamp(cores - 2, 1, kMostThreads); ++i) threads_.emplace_back([this] { work(); });
}

Prefetcher::Prefetcher(const Judge& judge, std::span<const Recipe> plan, const KnownFaults& known) : Prefetcher(judge) {
  const auto shared = std::make_shared<const KnownFaults>(known);
  std::vector<Order> orders;
  for (const Recipe& recipe : plan)
    orders.push_back({weight_of(recipe), [&judge, &recipe] { return make_cases(recipe, judge.contract()); }, shared});
  order(std::move(orders));
}

void Prefetcher::order(std::vector<Order> orders) {
  const std::scoped_lock lock(mutex_);
  std::ranges::move(orders, std::back_inserter(waiting_));
  room_.notify_one();
}

Prefetcher::~Prefetcher() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  room_.notify_all();
}

bool Prefetcher::may_start() const {
  // An element ahead takes a little over a byte, in the problem and its image.
  static const std::int64_t most_elements = std::min<std::int64_t>(host_memory_bytes() / 8, 1 << 30);
  if (waiting_.empty()) return false;
  return started_ == taken_ ||
         (started_ < taken_ + kMostAhead && elements_ahead_ + waiting_.front().elements <= most_elements);
}

void Prefetcher::work() {
  const KnownFaults none;
  std::unique_lock lock(mutex_);
  while (true) {
    room_.wait(lock, [this] { return stopping_ || may_start(); });
    if (stopping_) return;
    const std::size_t index = started_++;
    const Order order = std::move(waiting_.front());
    waiting_.pop_front();
    elements_ahead_ += order.elements;
    if (may_start()) room_.notify_one();
    lock.unlock();
    Batch batch{.elements = order.elements};
    try {
      for (Case& calls : order.make())
        batch.cases.push_back(prepare_case(judge_, std::move(calls), order.known ? *order.known : none));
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
  Batch batch = std::move(ready_.extract(taken_++).mapped());
  elements_ahead_ -= batch.elements;
  // Waking a thread for every small case would cost more than the case.
  if (!waiting_.empty() && started_ - taken_ <= kMostAhead / 2) room_.notify_one();
  if (batch.error) std::rethrow_exception(batch.error);
  return std::move(batch.cases);
}

}  // namespace fp4check
