#include "properties/shrinking/reproduce.hpp"

namespace fp4check {
namespace {

class Reproducer {
 public:
  Reproducer(Judge& judge, const Failure& seen, Isolation fresh)
      : judge_(judge), seen_(seen), fresh_(fresh), alone_{{seen.call()}} {}

  std::optional<Failure> alone(std::int64_t most_laps, double work, Isolation isolation) {
    const std::array prepared{judge_.prepare_experiment(alone_.calls.front())};
    const WorkLimit limit(judge_, work);
    for (std::int64_t lap = 0; lap < most_laps && (lap == 0 || !limit.is_reached()); ++lap) {
      Trial trial = judge_.run(prepared, 1, lap == 0 ? isolation : Isolation::kNone);
      if (!trial.failed()) continue;
      if (lap == 0 && isolation == fresh_) return classify(prepared, std::move(trial));
      if (lap == 1 && follows_shared_memory(prepared)) return Failure{{alone_.calls, 2}, std::move(trial)};
      return by_chance(std::move(trial), lap + 1);
    }
    return std::nullopt;
  }

  std::optional<Failure> after(std::vector<Call> earlier) {
    if (earlier.empty()) return std::nullopt;
    earlier.push_back(seen_.call());
    Failure failure{{std::move(earlier)}, {}, Dependence::kEarlierCalls};
    failure.trial = judge_.run(failure.calls, fresh_);
    if (!failure.trial.failed()) return std::nullopt;
    failure.calls.calls.resize(failure.trial.call + 1);
    // It has to fail twice more, since one failure may have been chance.
    for (int run = 0; run < 2; ++run) {
      if (!judge_.run(failure.calls, fresh_).failed()) return std::nullopt;
    }
    return failure;
  }

 private:
  // A kernel's first launch loads its code, which wipes the poison from shared memory. So it may take a second.
  bool follows_shared_memory(std::span<const PreparedCall> prepared) {
    Call clean = alone_.calls.front();
    if (std::exchange(clean.placement.shared_memory, Poison::kZero) == Poison::kZero) return false;
    const std::array cleaned{judge_.prepare_experiment(clean)};
    for (int run = 0; run < 6; ++run) {
      if (!judge_.run(prepared, 1, Isolation::kNone).failed() || judge_.run(cleaned, 1, Isolation::kNone).failed())
        return false;
    }
    return true;
  }

  // What the emulator stops at ends the process, so a later call can only be had after one that passes.
  bool passes_after_a_plain_call() {
    Call plain = seen_.call();
    if (std::exchange(plain.launch, Launch::kOwnStream) != Launch::kOverlapped) return false;
    return !judge_.run(Case{{plain, seen_.call()}}, Isolation::kNewProcess).failed();
  }

  Failure by_chance(Trial trial, std::int64_t laps_taken) const {
    constexpr std::int64_t kMargin = 16;
    return {{alone_.calls, kMargin * laps_taken}, std::move(trial), Dependence::kChance};
  }

  Failure classify(std::span<const PreparedCall> prepared, Trial first) {
    if (first.observation.detection && passes_after_a_plain_call())
      return {alone_, std::move(first), Dependence::kFirstCall};
    // A call that crashed or hung is not made again, since each try would cost a new worker.
    const int reruns =
        first.observation.outputs.empty() ? 0 : (seen_.call().problem.shape.elements() > (1 << 23) ? 1 : 8);
    int failures = 0;
    for (int run = 0; run < reruns; ++run) failures += judge_.run(prepared, 1, Isolation::kNone).failed() ? 1 : 0;
    if (failures == reruns) return {alone_, std::move(first), Dependence::kNone};
    const auto fails_first = [&] { return judge_.run(prepared, 1, Isolation::kNewProcess).failed(); };
    if (failures == 0 && fails_first() && fails_first()) return {alone_, std::move(first), Dependence::kFirstCall};
    return by_chance(std::move(first), reruns / (failures + 1) + 1);
  }

  Judge& judge_;
  const Failure& seen_;
  Isolation fresh_;
  Case alone_;
};

}  // namespace

Failure reproduce(Judge& judge, Failure seen, const History& history, Isolation fresh) {
  Reproducer reproducer(judge, seen, fresh);
  // A few repeats come first, or luck would be taken for the work of an earlier call.
  std::optional<Failure> failure = reproducer.alone(100, 0.1, fresh);
  const std::vector<Call> own(seen.calls.calls.begin(),
                              seen.calls.calls.begin() + static_cast<std::ptrdiff_t>(seen.trial.call));
  if (!failure) failure = reproducer.after(own);
  if (!failure) failure = reproducer.alone(200000, 2, Isolation::kNone);
  if (!failure) {
    std::vector<Call> earlier = history();
    earlier.insert(earlier.end(), own.begin(), own.end());
    // The last few calls are tried first, since a short sequence shrinks sooner.
    for (std::ptrdiff_t count = 8, tried = 0; !failure && tried < std::ssize(earlier); count *= 8) {
      tried = std::min(count, std::ssize(earlier));
      failure = reproducer.after({earlier.end() - tried, earlier.end()});
    }
  }
  if (failure) return std::move(*failure);
  seen.dependence = Dependence::kUnknown;
  return seen;
}

std::int64_t affordable_repeats(const Failure& failure) {
  constexpr std::int64_t kWork = std::int64_t{1} << 29;
  constexpr std::int64_t kWorkOfACall = 1 << 12;
  return kWork / (failure.call().problem.shape.elements() + kWorkOfACall);
}

// A GPU loses the poison when it loads code or serves another process, such as a spare worker. So one call may pass
// in spite of its poison, or fail without any. The emulator loses none, but its cases are replayed on GPUs too.
Failure secure_shared_poison(Judge& judge, Failure failure) {
  constexpr int kRuns = 5;
  const std::int64_t repeats = std::clamp<std::int64_t>(affordable_repeats(failure), 4, 256);
  Call call = failure.call();
  for (const Poison poison : {call.placement.shared_memory, Poison::kNan, Poison::kLarge}) {
    call.placement.shared_memory = poison;
    const std::array prepared{judge.prepare_experiment(call)};
    for (int run = 0, failures = 0; run < kRuns; ++run) {
      Trial trial = judge.run(prepared, 1, Isolation::kNone);
      if (trial.symptom == failure.trial.symptom && ++failures > kRuns / 2)
        return {{{call}, repeats}, std::move(trial)};
    }
  }
  failure.calls.repeats = std::max(failure.calls.repeats, repeats);
  return failure;
}

}  // namespace fp4check
