// Each built-in kernel gives the same bits on the GPU as in the emulator.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <future>

#include "properties/cases/plan.hpp"
#include "tests/support/kernels.hpp"

namespace fp4check::testing {
namespace {

constexpr std::size_t kCases = 12000;

using Outputs = std::vector<OutputBits>;

std::vector<Recipe> recipes_for(const Contract& contract) {
  std::vector<Recipe> recipes;
  for (std::uint64_t seed = 1; recipes.size() < kCases; ++seed) {
    for (const Recipe& recipe : make_plan(contract, kEmulatedDevice.effort, seed)) {
      if (recipe.shape.l < 65535 && recipes.size() < kCases) recipes.push_back(recipe);
    }
  }
  return recipes;
}

// Of every `step`-th recipe from `first` on.
void run(LoadedKernel& kernel, const std::vector<Recipe>& recipes, std::size_t first, std::size_t step,
         std::vector<Outputs>& outputs) {
  for (std::size_t i = first; i < recipes.size(); i += step) {
    outputs[i] =
        kernel.judge().observe(make_image(make_call(recipes[i], kernel.judge().contract()), kNativeConvention)).outputs;
  }
}

class BuiltInKernel : public ::testing::TestWithParam<std::string> {};

TEST_P(BuiltInKernel, GivesTheSameBitsEmulated) {
  LoadedKernel on_gpu(GetParam());
  const std::vector<Recipe> recipes = recipes_for(on_gpu.judge().contract());
  const CompileOptions emulation{.emulated = true, .architecture = fmt::format("sm_{}", find_gpu().gpu->architecture)};
  std::vector<Outputs> real(recipes.size());
  std::vector<Outputs> emulated(recipes.size());
  const std::size_t threads = std::max(1, usable_cores() / 2);
  std::vector<std::future<void>> jobs;
  jobs.reserve(threads);
  for (std::size_t first = 0; first < threads; ++first) {
    jobs.push_back(std::async(std::launch::async, [&, first] {
      LoadedKernel kernel(GetParam(), {.is_unhurried = true}, emulation);
      run(kernel, recipes, first, threads, emulated);
    }));
  }
  run(on_gpu, recipes, 0, 1, real);
  for (std::future<void>& job : jobs) job.get();

  std::size_t differing = 0;
  for (std::size_t i = 0; i < recipes.size(); ++i) {
    ASSERT_EQ(std::ssize(real[i]), recipes[i].shape.outputs());
    if (emulated[i] == real[i] || ++differing > 3) continue;
    EXPECT_EQ(emulated[i], real[i]) << to_string(recipes[i].shape);
  }
  EXPECT_EQ(differing, 0) << "of " << recipes.size();
}

INSTANTIATE_TEST_SUITE_P(Gpu, BuiltInKernel, ::testing::ValuesIn(gpu_kernels()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace fp4check::testing
