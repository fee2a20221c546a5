#include "properties/large/large_run.hpp"

#include "properties/large/spreading.hpp"

namespace fp4check {

LargeRun::LargeRun(Judge& judge, Triage& triage, RunLoop& small_loop, const std::vector<Shape>& named)
    : judge_(judge),
      triage_(triage),
      small_loop_(small_loop),
      named_(named),
      loop_(judge, [this](Failure failure, const History&) { return examine(std::move(failure)); }, named) {}

bool LargeRun::run(const LargeRecipe& recipe) {
  constexpr std::int64_t kMostPacedWork = 5 * kWorkOfASecond;
  if (recipe.is_paced && paced_work_ > kMostPacedWork) {
    ++loop_.counts().skipped_large;
    return false;
  }
  const auto call_at = [&](const Shape& shape) {
    return spread_over(shape, recipe.settings, recipe.work, judge_.contract());
  };
  Call call = call_at(recipe.shape);
  for (const Shape& shape : recipe.substitutes) {
    if (meets_known_fault(call)) call = call_at(shape);
  }
  if (meets_known_fault(call) || (!triage_.findings().distinct.empty() && !passes_when_gathered(call))) {
    ++loop_.counts().avoided;
    return false;
  }
  const bool is_worth_a_process =
      !recipe.is_paced && (!boundaries_passed(call).empty() || contains(named_, call.shape()));
  if (is_worth_a_process && grid_ == Grid::kPersistent) return try_size_on_many_sms(std::move(call), recipe);
  const std::optional<Trial> trial = try_size(call, recipe, loop_);
  if (!trial) return false;
  if (trial->failed()) return true;

  const SampleNote& sample = trial->observation.sample;
  const bool looks_persistent = sample.is_partial && sample.last_certain_output < 0 && sample.knows_sms;
  if (!is_worth_a_process || !looks_persistent || grid_ == Grid::kFailsOnManySms) return false;
  grid_ = Grid::kPersistent;
  return try_size_on_many_sms(std::move(call), recipe);
}

std::optional<Trial> LargeRun::try_size(const Call& call, const LargeRecipe& recipe, RunLoop& loop) {
  std::optional<Trial> trial = make_call(call, loop);
  if (!trial) return trial;
  if (recipe.is_paced) paced_work_ += trial->work;

  // The blocks of a grid that strides may have missed every telling row at the far end. Then one goes where they were.
  const std::int64_t reached = trial->observation.sample.last_certain_output;
  const bool has_missed = !trial->failed() && trial->observation.sample.is_partial && !recipe.is_paced &&
                          !trial->has_judged(call.problem.shape.outputs() - 1) && reached >= 0;
  if (!has_missed || boundaries_passed(call).empty()) return trial;
  return make_call(spread_over(call.shape(), call, recipe.work, judge_.contract(), call.shape().output_at(reached)),
                   loop);
}

// No kernel has to work on such a chip. So a failure counts only if it begins where a tensor outgrows 32 bits, and
// any other leaves the size untried.
bool LargeRun::try_size_on_many_sms(Call call, const LargeRecipe& recipe) {
  call.spread->has_many_sms = true;
  std::optional<SizeFinding> found;
  const auto explain = [&](Failure failure, const History&) {
    found = explain_size(judge_, std::move(failure), triage_.known());
    return true;
  };
  RunLoop loop(judge_, explain, named_);
  const std::optional<Trial> trial = try_size(call, recipe, loop);
  const bool has_failed = trial && trial->failed();
  if (has_failed && !(found && found->is_at_a_boundary)) {
    grid_ = Grid::kFailsOnManySms;
    ++loop_.counts().skipped_large;
    return false;
  }
  loop_.counts().add(loop.counts());
  if (found) record(std::move(*found));
  return has_failed;
}

void LargeRun::record(SizeFinding found) {
  known_sizes_.push_back(std::move(found.covers));
  triage_.add(std::move(found.finding));
}

bool LargeRun::meets_known_fault(const Call& call) const {
  return triage_.known().depends_on_extent(call) ||
         std::ranges::any_of(known_sizes_, [&call](const auto& covers) { return covers(call); });
}

std::optional<Trial> LargeRun::make_call(Call call, RunLoop& loop) {
  const Shape shape = call.shape();
  std::optional<Trial> seen;
  try {
    loop.run(prepare_case(judge_, {{std::move(call)}}, triage_.known()), Isolation::kNone,
             [&seen](const PreparedCase&, const Trial& trial) { seen = trial; });
  } catch (const DeviceLost&) {
    throw;
  } catch (const CannotCheck&) {
    loop.counts().leave_out(shape);  // For lack of memory, say.
  }
  return seen;
}

bool LargeRun::passes_when_gathered(const Call& call) {
  const Call small = gathered(call, judge_.contract());
  if (!judge_.contract().allows(small.problem.shape)) return true;
  // The first may be a new finding, whose model then steers the second.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const std::size_t known = triage_.known().size();
    if (small_loop_.run(prepare_case(judge_, {{small}}, triage_.known()), Isolation::kNone) == Symptom::kNone)
      return true;
    if (triage_.known().size() == known) break;
  }
  return false;
}

bool LargeRun::examine(Failure failure) {
  constexpr std::size_t kMostExaminations = 6;
  const std::size_t known = triage_.known().size();
  Call& call = failure.calls.calls[failure.trial.call];
  if (!passes_when_gathered(call)) return true;
  if (triage_.known().size() > known) {
    if (triage_.known().depends_on_extent(call)) return true;
    const PreparedCase steered = prepare_case(judge_, {{call}}, triage_.known());
    if (steered.would_crash || !judge_.run(steered.prepared, 1, Isolation::kNone).failed()) return true;
    call = steered.calls.calls.front();
  }
  const Shape shape = call.shape();
  const bool timed_out = failure.trial.symptom == Symptom::kHang && !failure.trial.observation.detection;
  std::optional<SizeFinding> found = known_sizes_.size() < kMostExaminations
                                         ? explain_size(judge_, std::move(failure), triage_.known())
                                         : std::nullopt;
  if (found) {
    record(std::move(*found));
    return true;
  }
  if (timed_out && known_sizes_.size() < kMostExaminations) return false;
  triage_.leave_unexamined(shape);
  return true;
}

}  // namespace fp4check
