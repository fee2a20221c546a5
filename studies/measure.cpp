#include "studies/measure.hpp"

#include <fmt/core.h>

#include "base/machine.hpp"
#include "studies/error_tally.hpp"
#include "studies/feeding.hpp"
#include "studies/format_costs.hpp"

namespace fp4check {
namespace {

// A setting, once it is made.
struct Inputs {
  const Setting& setting;
  Sample sample;
  std::vector<double> unquantised;
};

// Drops the outputs of the rows and tokens that were added to `real`.
template <typename Item>
std::vector<Item> without_padding(const std::vector<Item>& outputs, const Shape& padded, const Shape& real) {
  std::vector<Item> kept;
  for (std::int64_t i = 0; !outputs.empty() && i < real.outputs(); ++i)
    kept.push_back(outputs[padded.index_of(real.output_at(i))]);
  return kept;
}

// Returns why it could not, if so.
std::string tally_call(const Subject& subject, const Inputs& inputs, TokenRange tokens, OutputType output,
                       ErrorTally& tally) {
  const Contract& contract = subject.contract;
  FittedProblem fitted = fit_to_contract(inputs.sample.problem_in(contract.formats(), tokens), contract);
  if (!fitted.why_none.empty()) return fitted.why_none;
  Problem& problem = fitted.problem;
  problem.output = OutputType::kF32;
  // A kernel that rounds to its output type on the way would add otherwise in that call.
  const bool has_finer =
      output != OutputType::kF32 && contains(contract.outputs, OutputType::kF32) && contract.output_roundings == 1;
  const Outputs finer = has_finer ? subject.compute(problem) : Outputs();
  problem.output = output;
  const Outputs outputs = subject.compute(problem);
  if (outputs.bits.empty()) return outputs.why_none;
  const Shape real{.m = inputs.setting.point.shape.m, .n = tokens.count};
  const auto kept = [&](const auto& all) { return without_padding(all, problem.shape, real); };
  const std::span<const double> unquantised = inputs.unquantised;
  tally.add({kept(fast_row_terms(view_of(problem), usable_cores())),
             kept(allowances_for(problem, contract.rounding(), usable_cores())), problem.alpha, output,
             kept(outputs.bits), kept(finer.bits),
             unquantised.empty() ? unquantised : unquantised.subspan(tokens.first * real.m, real.outputs()),
             fitted.factor, fitted.requantised});
  return "";
}

Point measure_point(const Subject& subject, const Inputs& inputs, ErrorTally& tally) {
  Point point = inputs.setting.point;
  const std::vector<TokenRange> ranges = token_ranges(point.shape.n, subject.contract);
  point.shape.n = ranges.front().count;
  if (point.sweep != Sweep::kOutput) point.output = subject.contract.outputs.front();
  point.why_none = why_not_taken(inputs.setting, subject.contract);
  if (!contains(subject.contract.outputs, point.output)) point.why_none = "the contract leaves out this output type";
  for (const TokenRange tokens : ranges) {
    if (point.why_none.empty()) point.why_none = tally_call(subject, inputs, tokens, point.output, tally);
  }
  if (point.why_none.empty()) point.errors = tally.errors();
  return point;
}

}  // namespace

void measure_accuracy(const std::vector<Subject>& subjects, const std::vector<Setting>& settings, Study& study,
                      const std::function<void(const std::string& doing)>& progress) {
  const bool has_layers =
      std::ranges::any_of(settings, [](const Setting& setting) { return setting.point.sweep == Sweep::kLayer; });
  study.kernels.resize(subjects.size());
  std::vector<ErrorTally> typical(subjects.size());
  FormatCosts formats;
  for (std::size_t n = 0; n < settings.size(); ++n) {
    const Point& point = settings[n].point;
    progress(fmt::format("{} of {}: {} {}", n + 1, settings.size(), name_of(point.sweep), point.setting));
    Inputs inputs{settings[n], settings[n].make()};
    if (inputs.sample.unquantised) inputs.unquantised = inputs.sample.unquantised();
    const bool is_typical = point.sweep == (has_layers ? Sweep::kLayer : Sweep::kDistribution);
    if (is_typical) formats.add(inputs.setting, inputs.sample, inputs.unquantised);
    for (std::size_t s = 0; s < subjects.size(); ++s) {
      ErrorTally tally;
      study.kernels[s].points.push_back(measure_point(subjects[s], inputs, tally));
      if (is_typical) typical[s].merge(tally);
    }
  }
  study.formats = formats.costs();
  for (std::size_t s = 0; s < subjects.size(); ++s) {
    const Subject& subject = subjects[s];
    progress("probing " + subject.name);
    KernelStudy& result = study.kernels[s];
    result.name = subject.name;
    result.device = subject.contract.device;
    result.contract = subject.contract;
    result.operands = subject.contract.formats();
    result.output = subject.contract.outputs.front();
    result.typical = typical[s].errors();
    result.feeding = describe_feeding(subject.contract, result.typical.requantised_blocks);
    result.behaves_like = way_of_adding(subject, study.seed);
    result.overflow = map_overflows(subject);
    result.least_overflowing_k = least_overflowing_k(subject);
  }
}

}  // namespace fp4check
