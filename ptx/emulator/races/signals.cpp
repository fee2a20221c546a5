#include "ptx/emulator/races/signals.hpp"

#include <ranges>

namespace fp4check::ptx::emulator {
namespace {

constexpr std::size_t kMostKnown = 256;
constexpr U32 kLargestAccess = 32;

std::shared_ptr<const Clock> shared_unless_empty(Clock clock) {
  return clock.empty() ? nullptr : std::make_shared<const Clock>(std::move(clock));
}

}  // namespace

void KnownSignals::add(const Flag* flag, U32 count) {
  is_all |= counts.size() >= kMostKnown;
  if (is_all) return counts.clear();
  counts[flag] = std::max(counts[flag], count);
}

void KnownSignals::add(const KnownSignals& more) {
  is_all |= more.is_all;
  for (const auto& [flag, count] : more.counts) add(flag, count);
}

void Signals::begin(Flags& flags, U32 block) {
  flags_ = &flags;
  block_ = block;
  has_polled_ = has_global_access_ = false;
  all_fences_.clear();
  wide_fences_.clear();
  receipts_.clear();
  launch_waits_.clear();
}

bool Signals::knows_all() const { return receipts_.size() >= kMostKnown; }

void Signals::fence(const Warp& warp, bool is_wide) {
  all_fences_.add(warp);
  if (is_wide) wide_fences_.add(warp);
}

void Signals::await_earlier_launch(const Warp& warp) {
  const auto is_repeated = [&warp](const Step& step) { return step.warp == warp.index && step.lanes == warp.active; };
  if (std::ranges::none_of(launch_waits_, is_repeated)) launch_waits_.push_back(order_.step_of(warp, warp.active));
}

bool Signals::has_awaited_earlier_launch(U32 thread) const {
  return std::ranges::any_of(launch_waits_, [&](const Step& step) { return order_.comes_before(step, thread); });
}

Signals::Message Signals::compose(const Op& op, const Warp& warp) {
  if (op.has(kReleases)) fence(warp, !op.has(kBlockScope));
  Message message{.to_own_block = shared_unless_empty(all_fences_.covered_for(warp))};
  if (!message.to_own_block || op.has(kBlockScope)) return message;
  Clock to_all = wide_fences_.covered_for(warp);
  message.to_all = to_all == *message.to_own_block ? message.to_own_block : shared_unless_empty(std::move(to_all));
  if (message.to_all) message.known = known_to(warp);
  return message;
}

Signals::Message Signals::compose_release(const Warp& warp) {
  const std::shared_ptr<const Clock> covered = shared_unless_empty(order_.all_before(warp));
  return {covered, covered, known_to(warp)};
}

KnownSignals Signals::known_to(const Warp& warp) const {
  KnownSignals known{.is_all = knows_all()};
  for (const Receipt& receipt : receipts_) {
    if (known.is_all || !order_.comes_before(receipt.step, warp)) continue;
    known.add(receipt.flag, receipt.count);
    if (receipt.passed_on) known.add(*receipt.passed_on);
  }
  return known;
}

void Signals::send(const Message& message, const U8* at, U32 size) {
  if (!message.to_own_block) return;
  Flag& flag = (*flags_)[at];
  flag.size = std::max(flag.size, size);
  ++flag.count;
  std::vector<Flag::Signal>& own = flag.signals_of_block[block_];
  if (message.to_all) own.push_back({flag.count, message.to_all, true});
  if (message.to_own_block != message.to_all) own.push_back({flag.count, message.to_own_block, false});
  // A loop may signal without end. The two oldest signals then count as one, which can only hide a race.
  while (own.size() > kMostKnown) {
    Clock both = *own[0].covered;
    order_.join(both, *own[1].covered);
    own[1] = {own[0].number, std::make_shared<const Clock>(std::move(both)), own[0].is_wide || own[1].is_wide};
    own.erase(own.begin());
  }
  if (message.known.counts.empty() && !message.known.is_all) return;
  KnownSignals known = message.known;
  if (flag.passed_on) known.add(*flag.passed_on);
  flag.passed_on = std::make_shared<const KnownSignals>(std::move(known));
}

// A warp keeps one receipt for a flag however often it polls, with the time of the first.
void Signals::keep(const Receipt& latest) {
  const auto earlier = std::ranges::find_if(receipts_, [&](const Receipt& receipt) {
    return receipt.flag == latest.flag && receipt.step.warp == latest.step.warp;
  });
  if (earlier == receipts_.end()) return receipts_.push_back(latest);
  *earlier = {{latest.step.warp, earlier->step.lanes | latest.step.lanes, earlier->step.time},
              latest.flag,
              latest.count,
              latest.passed_on,
              earlier->is_wide || latest.is_wide,
              earlier->is_fenced || latest.is_fenced};
}

void Signals::acquire(const Warp& warp, Lanes lanes, const U8* at) {
  const auto found = flags_->find(at);
  if (found == flags_->end() || knows_all()) return;
  const Flag& flag = found->second;
  keep({order_.step_of(warp, lanes), &flag, flag.count, flag.passed_on, true, true});
}

void Signals::receive(const Op& op, const Warp& warp, int lane, const U8* at, U32 size) {
  has_polled_ = true;
  for (auto found = flags_->lower_bound(at - kLargestAccess); found != flags_->end() && found->first < at + size;
       ++found) {
    const Flag& flag = found->second;
    if (found->first + flag.size <= at || knows_all()) continue;
    latest_receipt_ = order_.now();
    keep({order_.step_of(warp, kLaneBits[lane]), &flag, flag.count, flag.passed_on, !op.has(kBlockScope),
          op.has(kAcquires)});
    const auto own = flag.signals_of_block.find(block_);
    if (own == flag.signals_of_block.end()) continue;
    for (const Flag::Signal& signal : own->second | std::views::reverse | std::views::take(kLanes))
      order_.acquire(warp, kLaneBits[lane], *signal.covered);
  }
}

bool Signals::hands_over(const Flag& flag, U32 count, const Touch& touch) const {
  const auto sent = flag.signals_of_block.find(touch.block);
  return sent != flag.signals_of_block.end() &&
         std::ranges::any_of(sent->second | std::views::reverse, [&](const Flag::Signal& signal) {
           return signal.number <= count && (signal.is_wide || touch.block == block_) &&
                  touch.time < (*signal.covered)[actor_of(touch.thread)];
         });
}

bool Signals::is_fenced_for(const Receipt& receipt, U32 thread) const {
  bool is_fenced = receipt.is_fenced;
  for (Lanes rest = receipt.step.lanes; rest != 0 && !is_fenced; rest &= rest - 1)
    is_fenced =
        wide_fences_.stand_between(actor_of(receipt.step.warp * kLanes + first_of(rest)), receipt.step.time, thread);
  return is_fenced;
}

bool Signals::has_received(const Touch& touch, U32 thread, bool needs_fence) const {
  const bool is_own = touch.block == block_;
  const auto hands_it_over = [&](const auto& known) { return hands_over(*known.first, known.second, touch); };
  return knows_all() || std::ranges::any_of(receipts_ | std::views::reverse, [&](const Receipt& receipt) {
           if (!order_.comes_before(receipt.step, thread)) return false;
           if (!is_own && (!receipt.is_wide || (needs_fence && !is_fenced_for(receipt, thread)))) return false;
           const KnownSignals* passed_on = receipt.passed_on.get();
           return hands_over(*receipt.flag, receipt.count, touch) ||
                  (passed_on != nullptr &&
                   (passed_on->is_all || std::ranges::any_of(passed_on->counts, hands_it_over)));
         });
}

}  // namespace fp4check::ptx::emulator
