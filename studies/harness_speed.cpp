// How many small cases a second the harness gets through, and how soon after a crash the next one runs.
// Usage: harness_speed KERNEL, for a kernel that follows a's row stride.
#include <fmt/core.h>

#include "base/errors.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/plan.hpp"
#include "properties/prefetcher.hpp"

namespace fp4check {
namespace {

constexpr std::int64_t kSmallElements = 1 << 16;

// Making, placing, running and judging, as `check` does them.
double cases_per_second(Judge& judge, std::int64_t count) {
  const Stopwatch stopwatch;
  const std::vector<Recipe> plan = random_recipes(judge.contract(), count, kSmallElements, 1);
  Prefetcher prefetcher(judge, plan);
  for (std::int64_t i = 0; i < count; ++i) judge.run(prefetcher.next().front().prepared, 1, Isolation::kNone);
  return static_cast<double>(count) / stopwatch.seconds();
}

// From the report of a crash to the end of the next call.
double seconds_to_recover(Runner& runner, const Image& sound) {
  Image wild = sound;
  wild.tensors[index_of(Role::kA)].layout.row_stride = std::int64_t{1} << 24;
  if (runner.call(wild).ending != Ending::kCrashed)
    throw CannotCheck("a row stride into unmapped memory did not crash it");
  const Stopwatch stopwatch;
  if (runner.call(sound).ending != Ending::kReturned) throw CannotCheck("the call after the crash failed");
  return stopwatch.seconds();
}

void run(const std::string& kernel) {
  Runner runner(prepare_kernel(kernel, {}), {});
  const Convention& convention = runner.source().convention;
  const std::optional<std::string>& declared = runner.declared_contract();
  const Contract contract = convention.expressible_part(
      declared ? parse_contract(*declared, kernel) : load_contract(std::string(convention.default_contract)));
  runner.use(contract.device);
  const Image image =
      make_image({Problem(Dimensions(contract).snap({128, 256, 1})), plain_placement(contract)}, convention);
  runner.call(image);  // It may compile.

  Judge judge(runner, contract);
  fmt::print("{}: {:.0f} cases a second of up to {} elements\n", kernel,
             cases_per_second(judge, convention.is_python ? 2000 : 10000), kSmallElements);
  for (int crash = 1; crash <= 4; ++crash)
    fmt::print("  crash {}: the next call is done after {:.2f} s\n", crash, seconds_to_recover(runner, image));
}

}  // namespace
}  // namespace fp4check

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw fp4check::InputError("usage: harness_speed KERNEL");
    fp4check::run(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "harness_speed: %s\n", error.what());
    return 1;
  }
}
