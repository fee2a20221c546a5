// Scores three ways of checking on the planted kernels that this machine can run.
#include <fmt/core.h>

#include <cmath>
#include <map>

#include "properties/cases/placements.hpp"
#include "properties/cases/shapes.hpp"
#include "properties/cases/values/values.hpp"
#include "tests/support/kernels.hpp"

namespace fp4check::testing {
namespace {

// As such tests are usually written: dense buffers with zeros around them, and one tolerance for every output.
bool fails_allclose(Judge& judge, const std::vector<Shape>& shapes, const ValueRecipe& values, double tolerance) {
  const Contract& contract = judge.contract();
  return std::ranges::any_of(shapes, [&, recipe = values](const Shape& wanted) mutable {
    recipe.output = contract.outputs.front();
    ++recipe.seed;
    const Shape shape = contract.allows(wanted) ? wanted : Dimensions(contract).snap(wanted);
    Call call{make_problem(shape, recipe, contract), plain_placement(contract)};
    call.placement[Role::kC].poison = Poison::kRandom;
    const Observation seen = judge.observe(make_image(call, kNativeConvention));
    const auto is_close = [&](OutputBits got, OutputBits right) {
      const double answer = decode(right, recipe.output);
      return got == right || std::abs(decode(got, recipe.output) - answer) <= tolerance * (1 + std::abs(answer));
    };
    return seen.ending != Ending::kReturned ||
           !std::ranges::equal(seen.outputs, fast_gemv(view_of(call.problem)), is_close);
  });
}

struct Method {
  const char* name;
  bool (*fails)(Judge& judge);
};

constexpr std::array kMethods{
    Method{"fp4check", [](Judge& judge) { return check(judge, {.fail_fast = true}).has_fault(); }},
    Method{"contest",
           [](Judge& judge) { return fails_allclose(judge, contest_contract().shapes, {Pattern::kTame}, 1e-3); }},
    Method{"Gaussian", [](Judge& judge) {
             return fails_allclose(judge, {{128, 256, 1}, {256, 1024, 2}, {1024, 4096, 1}},
                                   {Pattern::kGaussian, AlphaKind::kAny}, 1e-2);
           }}};

struct Tally {
  int kernels = 0;
  std::array<int, kMethods.size()> failed{};
};

void print_row(std::string_view label, const Tally& tally) {
  fmt::print("{:<28}{:>8}", label, tally.kernels);
  for (const int count : tally.failed) fmt::print("{:>10}", count);
  fmt::print("\n");
}

int score() {
  std::map<std::string, Tally> by_kind;
  std::map<bool, Tally> by_truth;
  for (const DeviceKind device : {DeviceKind::kCpu, DeviceKind::kCuda}) {
    if (device == DeviceKind::kCuda && !find_gpu().gpu) continue;
    for (const bool faulty : {true, false}) {
      for (const Planted& planted : planted_kernels(device, faulty)) {
        Tally sound_kinds;
        Tally& kind = faulty ? by_kind[planted.kind] : sound_kinds;
        ++kind.kernels;
        ++by_truth[faulty].kernels;
        for (std::size_t i = 0; i < kMethods.size(); ++i) {
          const int failed = kMethods[i].fails(LoadedKernel(planted.name).judge()) ? 1 : 0;
          kind.failed[i] += failed;
          by_truth[faulty].failed[i] += failed;
        }
      }
    }
  }
  fmt::print("{:<28}{:>8}", "Failed by", "kernels");
  for (const Method& method : kMethods) fmt::print("{:>10}", method.name);
  fmt::print("\n");
  for (const auto& [kind, tally] : by_kind) print_row(kind, tally);
  print_row("All faults", by_truth[true]);
  print_row("Sound kernels", by_truth[false]);
  return by_truth[true].failed[0] == by_truth[true].kernels && by_truth[false].failed[0] == 0 ? 0 : 1;
}

}  // namespace
}  // namespace fp4check::testing

int main() {
  try {
    return fp4check::testing::score();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 3;
  }
}
