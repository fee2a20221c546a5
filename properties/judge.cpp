#include "properties/judge.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"

namespace fp4check {
namespace {

Symptom symptom_of(Ending ending) {
  switch (ending) {
    case Ending::kRefused: return Symptom::kRefusal;
    case Ending::kReportedError: return Symptom::kError;
    case Ending::kCrashed: return Symptom::kCrash;
    case Ending::kHung: return Symptom::kHang;
    case Ending::kReturned:
    case Ending::kGivenUp: break;
  }
  return Symptom::kNone;
}

bool is_left_out(const Observation& observation, std::size_t index) {
  const OutputBits bits = observation.outputs[index];
  return observation.sample.is_partial && (bits == kUnjudgedByte * 0x0101U || bits == kUnjudgedByte * 0x01010101U);
}

// A device need not have the memory that a kernel wants for a huge shape. Only Python says that this was why it failed.
bool may_lack_memory(const Image& image, const Observation& observation, const Device& device) {
  if (!image.spread || observation.ending != Ending::kReportedError) return false;
  const bool says_so = to_lower(observation.message).find("memory") != std::string::npos &&
                       !observation.traceback.empty() && observation.message.find("illegal") == std::string::npos;
  return says_so || (device.needs_gpu && image.shape.outputs() > 4 * kMaxOutputs);
}

Trial trial_of(const PreparedCall& call, Observation observation) {
  Trial trial{.symptom = symptom_of(observation.ending)};
  std::vector<Allowance> narrowed;
  if (!call.limits.empty() && observation.outputs.size() == call.allowances.size()) {
    narrowed = call.allowances;
    for (const RmsLimit& limit : call.limits) limit.enforce(observation.outputs, call.image.output, narrowed);
  }
  const std::vector<Allowance>& allowances = narrowed.empty() ? call.allowances : narrowed;
  for (std::size_t i = 0; i < observation.outputs.size(); ++i) {
    if (is_left_out(observation, i)) continue;
    const OutputBits bits = observation.outputs[i];
    const Allowance& allowance = allowances[i];
    const bool untouched = bits == call.output_poison;
    trial.wrote_outputs |= !untouched;
    // Where NaN is allowed, it still has to be one that the kernel wrote.
    const bool right = !(untouched && call.poison_is_nan) &&
                       (bits == allowance.answer || allowance.accepts(decode(bits, call.image.output)));
    if (!right && observation.ending == Ending::kReturned) trial.wrong.push_back(static_cast<std::int64_t>(i));
  }
  if (!trial.failed() && observation.sanitizer) trial.symptom = Symptom::kSanitizer;
  if (!trial.failed() && observation.stray_write) trial.symptom = Symptom::kStrayWrite;
  if (!trial.failed() && !trial.wrong.empty()) trial.symptom = Symptom::kWrongOutput;
  if (trial.failed()) trial.allowances = allowances;
  trial.observation = std::move(observation);
  return trial;
}

}  // namespace

bool Trial::has_judged(std::int64_t index) const {
  return index < std::ssize(observation.outputs) && !is_left_out(observation, index);
}

Judge::Judge(Runner& runner, Contract contract) : runner_(runner), contract_(std::move(contract)) {
  for (const OutputType type : contract_.outputs)
    contracts_by_output_.emplace(type, contract_).first->second.outputs = {type};
}

const Contract& Judge::contract_for(const Formats& formats) const {
  const std::optional<OutputType> type = convention().returned_type(formats);
  return type && contracts_by_output_.contains(*type) ? contracts_by_output_.at(*type) : contract_;
}

PreparedCall Judge::prepare(const Call& call, int threads) const {
  if (!convention().fits(call.problem)) {
    Call fitted = call;
    convention().fit(fitted.problem);
    return prepare(fitted, threads);
  }
  const Poison poison = call.placement[Role::kC].poison;
  std::vector<Allowance> allowances = allowances_for(call.problem, contract_.rounding(), threads);
  if (contract_.has_contest_rule(call.problem.shape)) apply_contest_rule(call.problem, allowances);
  std::vector<RmsLimit> limits = rms_limits_for(call.problem, contract_.rounding(), contract_.max_error, threads);
  const bool is_evidence =
      std::ranges::any_of(limits, &RmsLimit::rules_out_zeros) ||
      std::ranges::any_of(allowances, [](const Allowance& allowance) { return allowance.evidence != Evidence::kNone; });
  return {make_image(call, convention(), contract_),
          std::move(allowances),
          output_poison(poison, call.problem.output),
          poison == Poison::kNan,
          is_evidence,
          std::move(limits)};
}

PreparedCall Judge::prepare_experiment(const Call& call) const {
  PreparedCall prepared = prepare(call, usable_cores());
  if (mode_.excuser) prepared.excuse = mode_.excuser(call);
  return prepared;
}

Trial Judge::run(std::span<const PreparedCall> calls, std::int64_t repeats, Isolation isolation) {
  begin_case(isolation);
  Trial trial;
  const auto goes_on = [&trial] { return !trial.failed() && !trial.was_given_up(); };
  for (std::int64_t lap = 0; lap < repeats && goes_on(); ++lap) {
    for (std::size_t i = 0; i < calls.size() && goes_on(); ++i) {
      std::optional<Observation> observation = make_call(calls[i].image);
      if (!observation) return {};
      const std::int64_t work = trial.work + observation->work;
      const bool was_excused = trial.was_excused;
      trial = trial_of(calls[i], std::move(*observation));
      const bool failed = trial.failed();
      if (failed && calls[i].excuse) calls[i].excuse(trial);
      trial.was_excused = was_excused || failed != trial.failed();
      trial.call = i;
      trial.lap = lap;
      trial.work = work;
    }
  }
  if (trial.failed()) require_working_device();
  return trial;
}

Trial Judge::run(const Case& sequence, Isolation isolation) {
  std::vector<PreparedCall> calls;
  calls.reserve(sequence.calls.size());
  for (const Call& call : sequence.calls) calls.push_back(prepare_experiment(call));
  return run(calls, sequence.repeats, isolation);
}

Trial Judge::run(const Call& call) { return run(std::array{prepare_experiment(call)}, 1, isolation_); }

Observation Judge::observe(const Image& image) {
  begin_case(isolation_);
  return make_call(image).value_or(Observation{Ending::kReportedError});
}

Trace Judge::trace(const Call& call) {
  const Image image = prepare(call, 1).image;
  runner_.set_scouting(true);
  Trace trace = observe(image).trace;
  runner_.set_scouting(false);
  return trace;
}

Trial Judge::run_with_cleared_allocations(const Case& sequence) {
  runner_.set_clearing(true);
  Trial trial = run(sequence, Isolation::kNewProcess);
  runner_.set_clearing(false);
  begin_case(Isolation::kNewProcess);
  return trial;
}

void Judge::begin_case(Isolation isolation) {
  if (isolation == Isolation::kNewAddresses) work_ += runner_.costs().new_addresses;
  if (isolation == Isolation::kNewProcess) work_ += runner_.costs().new_process;
  runner_.begin_case(isolation);
}

std::optional<Observation> Judge::make_call(const Image& image) {
  const Device::Costs costs = runner_.costs();
  constexpr double kElementsOfAnOutput = 100;  // To judge and to copy, however short its row is.
  const auto terms = static_cast<double>(image.shape.terms());
  const auto outputs = static_cast<double>(image.shape.outputs());
  work_ += costs.call +
           (image.spread ? costs.spread_element * terms : costs.element * (terms + kElementsOfAnOutput * outputs));
  try {
    Observation observation = runner_.call(image, mode_.is_impatient && !shapes_.needs_set_up(image));
    if (!image.spread) shapes_.count(image, runner_);
    if (may_lack_memory(image, observation, device())) observation = {Ending::kGivenUp};
    work_ += static_cast<double>(observation.work) / kWorkOfASecond;
    if (is_fatal(symptom_of(observation.ending))) work_ += costs.new_process;
    constexpr double kWholeTimeout = 5;
    if (observation.ending == Ending::kHung) work_ += mode_.is_impatient ? costs.impatient_hang : kWholeTimeout;
    return observation;
  } catch (const DeviceLost&) {
    throw;
  } catch (const CannotCheck&) {
    if (!mode_.is_experiment) throw;
    work_ += costs.new_process;
    return std::nullopt;
  }
}

}  // namespace fp4check
