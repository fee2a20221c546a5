// The planted GPU kernels, and sound ones that a model wrote without seeing the emulator, with no GPU.
#include <gmock/gmock.h>

#include "properties/pace.hpp"
#include "tests/properties/planted_suite.hpp"

namespace fp4check::testing {
namespace {

const std::vector<Shape> kFewShapes{{5, 47, 3}, {33, 1040, 2}, {3, 16384, 1}};

std::vector<Planted> emulated(std::vector<Planted> kernels) {
  for (Planted& kernel : kernels) {
    kernel.is_emulated = true;
    // Streams come late in a whole plan, and matter at any shape.
    if (kernel.kind == "streams" || kernel.kind == "graphs") kernel.shapes = kFewShapes;
  }
  return kernels;
}

INSTANTIATE_TEST_SUITE_P(Emulated, Fault, ::testing::ValuesIn(emulated(planted_kernels(DeviceKind::kCuda, true))),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Emulated, SoundKernel,
                         ::testing::ValuesIn(emulated(planted_kernels(DeviceKind::kCuda, false))),
                         ::testing::PrintToStringParamName());

TEST(EmulatedFinding, NamesTheSourceLine) {
  for (const char* name :
       {"cuda_barrier_dropped", "cuda_unwritten_shared_memory", "cuda_vector_over_read", "cuda_misaligned_load"}) {
    LoadedKernel kernel(name, {}, {.emulated = true});
    EXPECT_THAT(faults_of(check(kernel.judge(), {.fail_fast = true})),
                ::testing::ContainsRegex(" at cuda_kernels.cu:[0-9]+"))
        << name;
  }
}

// A GPU may lose these races in the same way on every call, so the catalogue also accepts what then shows.
TEST(EmulatedFinding, CallsAMissingBarrierARace) {
  for (const char* name : {"cuda_barrier_dropped", "cuda_tokens_restaged_without_barrier"}) {
    LoadedKernel kernel(name, {}, {.emulated = true});
    EXPECT_THAT(faults_of(check(kernel.judge(), {.fail_fast = true})), ::testing::HasSubstr("race")) << name;
  }
}

TEST(EmulatedCheck, MakesEveryKindOfLaunchThatTheContractPromises) {
  LoadedKernel kernel("exact", {}, {.emulated = true});
  EXPECT_TRUE(has_every_launch(check(kernel.judge(), {}), kernel.judge().contract()));
  EXPECT_FALSE(has_every_launch({}, kernel.judge().contract()));
}

TEST(EmulatedCheck, SkipsASlowKernelsRecipesAllAlongThePlan) {
  const std::vector<Recipe> plan = make_plan({}, kEmulatedDevice.effort, 1);
  constexpr std::int64_t kBudget = 20 * kWorkOfASecond;
  const auto work_of_a_call = 10 * kBudget / std::ssize(plan);
  Pace pace(plan, 20);
  std::int64_t work = 0;
  std::array<int, 4> run_by_quarter{};
  for (std::size_t i = 0; i < plan.size(); ++i) {
    if (!pace.has_time_for(plan[i], work)) continue;
    work += work_of_a_call;
    ++run_by_quarter[4 * i / plan.size()];
  }
  EXPECT_NEAR(work, kBudget, kBudget / 10.0);
  EXPECT_THAT(run_by_quarter, ::testing::Each(::testing::Gt(plan.size() / 100)));
}

// Most of the plan's long rows come few at a time, which `exact` has a path for. These outnumber the multiprocessors.
TEST(EmulatedExactKernel, StreamsManyLongRows) {
  LoadedKernel kernel("exact", {}, {.emulated = true});
  const std::array patterns{Pattern::kComb, Pattern::kDense, Pattern::kNanScales, Pattern::kLargestSum};
  for (const Shape& shape : {Shape{17, 17408, 1}, Shape{9, 33001, 2}})
    EXPECT_EQ(failures_at(kernel.judge(), shape, PlacementStyle::kAligned, patterns), "");
}

// Each warp then has several groups and slabs, which takes more terms than the emulator's plan spends on a call.
TEST(EmulatedTokensKernel, TakesManyLongRowsAndTokens) {
  LoadedKernel kernel("tokens", {.is_unhurried = true}, {.emulated = true});
  const std::array patterns{Pattern::kComb, Pattern::kDense};
  for (const Shape& shape : {Shape{530, 4448, 1, 13}, Shape{300, 4448, 1, 3}})
    EXPECT_EQ(failures_at(kernel.judge(), shape, PlacementStyle::kAligned, patterns), "");
  EXPECT_EQ(failures_at(kernel.judge(), {17, 4401, 2}, PlacementStyle::kAllOdd, kPatterns), "");
}

TEST(EmulatedLibraryIdioms, AreNotAccused) {
  LoadedKernel kernel(build_directory() / "tests/ptx/emulator/library_idioms.so", {}, {.emulated = true});
  const std::array patterns{Pattern::kComb, Pattern::kDense};
  // With the longer rows, CUB's scan looks back over several tiles, and its sum takes two launches.
  for (std::int64_t m = 1; m <= 8; ++m) {
    for (const Shape& shape : {Shape{m, 96, 3}, Shape{m, 131104, 1}})
      EXPECT_EQ(failures_at(kernel.judge(), shape, PlacementStyle::kAligned, patterns), "");
  }
}

struct Independent {
  const char* name;
  std::vector<Shape> shapes;  // A few, for those that are slow to emulate.
};

void PrintTo(const Independent& kernel, std::ostream* stream) { *stream << kernel.name; }

class IndependentKernel : public ::testing::TestWithParam<Independent> {};

TEST_P(IndependentKernel, IsNotAccused) {
  LoadedKernel kernel(build_directory() / "tests/ptx/emulator" / (std::string(GetParam().name) + ".so"), {},
                      {.emulated = true});
  const CheckResult result = check(kernel.judge(), {.shapes = GetParam().shapes});
  EXPECT_EQ(faults_of(result), "");
  EXPECT_GT(result.cases, 200);
  const PtxCoverage reach = kernel.runner().reach();
  EXPECT_GT(reach.reached_blocks, reach.blocks * 2 / 3);
}

INSTANTIATE_TEST_SUITE_P(Emulated, IndependentKernel,
                         ::testing::Values(Independent{"sound_dp4a_redux"}, Independent{"sound_cp_async_fork"},
                                           Independent{"sound_bulk_mbarrier", kFewShapes},
                                           Independent{"sound_grid_sync", kFewShapes},
                                           Independent{"sound_split_k", kFewShapes}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace fp4check::testing
