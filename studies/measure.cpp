#include "studies/measure.hpp"

#include <fmt/core.h>

#include "base/machine.hpp"
#include "studies/error_tally.hpp"
#include "studies/feeding.hpp"

namespace fp4check {
namespace {

// Returns why it could not, if so.
std::string tally_sample(const Subject& subject, const Sample& sample, OutputType output, ErrorTally& tally) {
  std::optional<FittedProblem> fitted = fit_to_contract(sample.problem, subject.contract);
  if (!fitted) return "the contract leaves out this shape";
  Problem& problem = fitted->problem;
  problem.output = OutputType::kF32;
  const bool has_finer = output != OutputType::kF32 && contains(subject.contract.outputs, OutputType::kF32);
  const Outputs finer = has_finer ? subject.compute(problem) : Outputs();
  problem.output = output;
  const Outputs outputs = subject.compute(problem);
  if (outputs.bits.empty()) return outputs.why_none;
  const std::vector<RowTerms> rows = fast_row_terms(view_of(problem), usable_cores());
  tally.add({std::span(rows).first(sample.problem.shape.m), arithmetic_of(problem, subject.contract.rounding()),
             outputs.bits, finer.bits, sample.unquantised, fitted->factor});
  return "";
}

Point measure_point(const Subject& subject, Point point, const std::vector<Sample>& samples, ErrorTally& tally) {
  if (point.sweep != Sweep::kOutput) point.output = subject.contract.outputs.front();
  if (!contains(subject.contract.outputs, point.output)) point.why_none = "the contract leaves out this output type";
  for (const Sample& sample : samples) {
    if (point.why_none.empty()) point.why_none = tally_sample(subject, sample, point.output, tally);
  }
  if (point.why_none.empty()) point.errors = tally.errors();
  return point;
}

}  // namespace

std::vector<KernelStudy> measure_accuracy(const std::vector<Subject>& subjects, const std::vector<Setting>& settings,
                                          std::uint64_t seed,
                                          const std::function<void(const std::string& doing)>& progress) {
  const bool has_layers =
      std::ranges::any_of(settings, [](const Setting& setting) { return setting.point.sweep == Sweep::kLayer; });
  std::vector<KernelStudy> results(subjects.size());
  std::vector<ErrorTally> typical(subjects.size());
  for (std::size_t n = 0; n < settings.size(); ++n) {
    const Point& point = settings[n].point;
    progress(fmt::format("{} of {}: {} {}", n + 1, settings.size(), name_of(point.sweep), point.setting));
    const std::vector<Sample> samples = settings[n].make();
    for (std::size_t s = 0; s < subjects.size(); ++s) {
      ErrorTally tally;
      results[s].points.push_back(measure_point(subjects[s], point, samples, tally));
      if (point.sweep == (has_layers ? Sweep::kLayer : Sweep::kDistribution)) typical[s].merge(tally);
    }
  }
  for (std::size_t s = 0; s < subjects.size(); ++s) {
    const Subject& subject = subjects[s];
    progress("probing " + subject.name);
    KernelStudy& result = results[s];
    result.name = subject.name;
    result.device = subject.contract.device;
    result.contract = subject.contract;
    result.feeding = describe_feeding(subject.contract);
    result.typical = typical[s].errors();
    result.behaves_like = way_of_adding(subject, seed);
    result.overflow = map_overflows(subject);
    result.least_overflowing_k = least_overflowing_k(subject);
  }
  return results;
}

}  // namespace fp4check
