#include "fuzz/pool.hpp"

#include <set>

namespace fp4check::fuzz {
namespace {

constexpr std::size_t kMostBehaviours = 1 << 13;
constexpr std::size_t kMostNovel = 512;
constexpr int kTurns = 24;
constexpr std::size_t kMostSaved = 2048;

}  // namespace

bool MarkSet::insert(Mark mark) {
  const std::size_t bit = mark * 0x9E3779B97F4A7C15U >> (64 - kBits);
  if (seen_[bit]) return false;
  seen_[bit] = true;
  ++size_;
  return true;
}

std::vector<Mark> Pool::add(const Input& input, const Marks& marks, const std::vector<Comparison>& comparisons,
                            bool passed) {
  const std::int64_t cost = cost_of(input);
  std::shared_ptr<const Entry> entry;
  const auto kept = [&] {
    return entry ? entry : entry = std::make_shared<const Entry>(Entry{input, cost, comparisons});
  };
  // The input kept for a behaviour is replaced now and then. Otherwise one that shows it harmlessly would stay for
  // ever.
  const bool may_replace = rng_.one_in(4);
  std::vector<Mark> fresh;
  for (const Mark mark : marks.behaviour) {
    auto found = index_of_.find(mark);
    if (found == index_of_.end()) {
      if (seen_.insert(mark)) fresh.push_back(mark);
      if (behaviours_.size() == kMostBehaviours) continue;
      found = index_of_.emplace(mark, behaviours_.size()).first;
      behaviours_.emplace_back();
    }
    Behaviour& behaviour = behaviours_[found->second];
    ++behaviour.visits;
    const Entry* example = behaviour.example.get();
    if (passed && (example == nullptr || (may_replace && cost <= 2 * example->cost))) behaviour.example = kept();
  }
  const std::size_t fresh_behaviours = fresh.size();
  for (const Mark mark : marks.traits) {
    if (seen_.insert(mark)) fresh.push_back(mark);
  }
  if (passed && fresh.size() > fresh_behaviours) {
    if (novel_.size() < kMostNovel) novel_.emplace_back();
    const std::size_t slot = novel_count_++ % kMostNovel;
    if (novel_[slot].turns == 0) with_turns_.push_back(slot);
    novel_[slot] = {kept(), kTurns};
  }
  return fresh;
}

std::shared_ptr<const Entry> Pool::choose_novel() {
  if (with_turns_.empty()) return nullptr;
  std::swap(with_turns_[rng_.below(std::ssize(with_turns_))], with_turns_.back());
  Novel& novel = novel_[with_turns_.back()];
  if (--novel.turns == 0) with_turns_.pop_back();
  return novel.entry;
}

std::shared_ptr<const Entry> Pool::choose() {
  if (behaviours_.empty() || rng_.one_in(5)) return choose_novel();
  Behaviour* rarest = nullptr;
  for (int draws = 1 << rng_.between(1, 6); draws > 0; --draws) {
    Behaviour& other = behaviours_[rng_.below(std::ssize(behaviours_))];
    if (other.example && (rarest == nullptr || other.visits < rarest->visits)) rarest = &other;
  }
  if (rarest == nullptr) return nullptr;
  ++rarest->visits;
  return rarest->example;
}

const Comparison* Pool::choose_hint(const Entry& entry) {
  if (entry.comparisons.empty()) return nullptr;
  const auto visits = [this](const Comparison& comparison) {
    const auto found = index_of_.find(mark_of_place(comparison.if_equal));
    return found == index_of_.end() ? 0 : behaviours_[found->second].visits;
  };
  const Comparison* rarest = nullptr;
  for (int draws = 1 << rng_.between(0, 4); draws > 0; --draws) {
    const Comparison& other = entry.comparisons[rng_.below(std::ssize(entry.comparisons))];
    if (rarest == nullptr || visits(other) < visits(*rarest)) rarest = &other;
  }
  return rarest;
}

std::vector<Input> Pool::inputs() const {
  std::vector<std::pair<std::int64_t, std::size_t>> by_rarity;
  by_rarity.reserve(behaviours_.size());
  for (std::size_t i = 0; i < behaviours_.size(); ++i) by_rarity.emplace_back(behaviours_[i].visits, i);
  std::ranges::sort(by_rarity);
  std::set<const Entry*> taken{nullptr};
  std::vector<Input> inputs;
  const auto take = [&](const Entry* entry) {
    if (inputs.size() < kMostSaved && taken.insert(entry).second) inputs.push_back(entry->input);
  };
  for (const auto& [visits, index] : by_rarity) take(behaviours_[index].example.get());
  for (const Novel& novel : novel_) take(novel.entry.get());
  return inputs;
}

}  // namespace fp4check::fuzz
