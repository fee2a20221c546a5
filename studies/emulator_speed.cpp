// How many multiply-adds a second the emulator gets through, on a ranked shape of the contest's GEMM task.
// Usage: emulator_speed KERNEL, for a .cu file that declares a contract with 128 tokens.
#include <fmt/core.h>

#include "base/errors.hpp"
#include "properties/cases/plan.hpp"
#include "properties/judge.hpp"

namespace fp4check {
namespace {

constexpr Shape kRankedShape{.m = 7168, .k = 16384, .l = 1, .n = 128};
constexpr double kTargetRate = 5e9;

bool meets_target(const std::string& kernel) {
  Runner runner(prepare_kernel(kernel, {.emulated = true}), {.is_unhurried = true});
  const Contract contract = parse_contract(runner.declared_contract().value_or(""), kernel);
  if (!contract.allows(kRankedShape)) throw InputError("its contract does not allow " + to_string(kRankedShape));
  runner.use(contract.device);
  const ValueRecipe values{Pattern::kDense, AlphaKind::kOne, contract.outputs.front()};
  const Image image =
      make_image(make_call({kRankedShape, values, plain_placement(contract)}, contract), runner.source().convention);

  const Stopwatch stopwatch;
  if (runner.call(image).ending != Ending::kReturned) throw CannotCheck("the call failed; `check` tells why");
  const double seconds = stopwatch.seconds(), rate = static_cast<double>(kRankedShape.terms()) / seconds;
  fmt::print("{} at {}: {:.2f} s, {:.1f} G multiply-adds a second; the target is {}\n", kernel, to_string(kRankedShape),
             seconds, rate / 1e9, kTargetRate / 1e9);
  return rate >= kTargetRate;
}

}  // namespace
}  // namespace fp4check

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw fp4check::InputError("usage: emulator_speed KERNEL");
    return fp4check::meets_target(argv[1]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "emulator_speed: %s\n", error.what());
    return 1;
  }
}
