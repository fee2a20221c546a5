#include "studies/bench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "base/machine.hpp"
#include "properties/cases/placements.hpp"
#include "properties/cases/values/values.hpp"
#include "properties/judge.hpp"

namespace fp4check {
namespace {

// As an application would lay it out: dense, with rows padded to 16 bytes where the contract allows.
Placement placement_for(const Shape& shape, std::optional<Tiling> scales, const Contract& contract) {
  constexpr std::int64_t kRowAlignment = 16;
  Placement placement = plain_placement(contract);
  for (const Role role : kScaleRoles) placement[role].tiling = scales.value_or(placement[role].tiling);
  for (const Role role : kInputRoles) {
    TensorPlacement& tensor = placement[role];

    const Extents extents = extents_of(role, shape, OutputType::kF16, placement, contract.operands.front());
    if (tensor.tiling != Tiling::kLinear || extents.columns * extents.element_bytes % kRowAlignment == 0 ||
        !contract.allows(LayoutKind::kPadded))
      continue;
    tensor.row_gap = 1;
    tensor.stride_alignment = std::max(kRowAlignment, contract.alignment);
  }
  return placement;
}

std::string describe(const Trial& trial, const Shape& shape) {
  if (trial.symptom == Symptom::kWrongOutput)
    return fmt::format("{} of {} outputs are wrong", trial.wrong.size(), shape.outputs());
  if (trial.symptom == Symptom::kStrayWrite) return "it writes outside its outputs";
  return trial.symptom == Symptom::kRefusal ? "it refuses the input" : trial.observation.message;
}

}  // namespace

Quantiles quantiles_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto quantile = [&samples](double share) {
    const double place = share * static_cast<double>(samples.size() - 1);
    const auto below = static_cast<std::size_t>(place);
    return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)],
                     place - static_cast<double>(below));
  };
  return {quantile(0.5), quantile(0.1), quantile(0.9)};
}

Measurement measure(Runner& runner, const Contract& contract, const Shape& shape, const BenchOptions& options) {
  Measurement result{shape, options.scales.value_or(contract.tilings_of(Role::kSfa).front()),
                     contract.operands.front()};
  // A contest file gets both layouts, and picks for itself.
  const std::optional<Tiling> scales = runner.source().convention.takes_scales_twice ? Tiling::kLinear : options.scales;
  const auto takes_scales = [&](Role role) { return !scales || contains(contract.tilings_of(role), *scales); };
  if (!contract.allows(shape) || !std::ranges::all_of(scale_roles(result.formats), takes_scales)) {
    result.remark =
        fmt::format("the contract leaves out {}", contract.allows(shape) ? "this scale layout" : "this shape");
    return result;
  }
  Judge judge(runner, contract);
  const auto prepare = [&](Pattern pattern) {
    return std::async(std::launch::async, [&, pattern] {
      const ValueRecipe values{pattern, AlphaKind::kOne, contract.outputs.front(), options.seed};
      return judge.prepare({make_problem(shape, values, contract), placement_for(shape, scales, contract)},
                           usable_cores());
    });
  };
  // The last is the one that is timed. Its bounds are loose, so exact cases go before it.
  std::array calls{prepare(Pattern::kComb), prepare(Pattern::kOneHot), prepare(Pattern::kRandom)};
  PreparedCall call;
  for (std::future<PreparedCall>& pending : calls) {
    call = pending.get();
    const Trial trial = judge.run({&call, 1}, 1, Isolation::kNewAddresses);
    if (!trial.failed()) continue;
    if (!result.wrong) result.remark = describe(trial, shape);
    result.wrong = true;
    if (trial.observation.ending != Ending::kReturned) return result;
  }
  const Timings timings = runner.time(call.image, options.runs);
  result.kernel = quantiles_of(timings.kernel);
  for (const std::vector<double>& samples : timings.read_only) {
    const Quantiles spread = quantiles_of(samples);
    if (!result.read_only || spread.median < result.read_only->median) result.read_only = spread;
  }
  return result;
}

}  // namespace fp4check
