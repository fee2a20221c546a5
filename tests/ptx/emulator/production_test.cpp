// Large sizes and call sequences, each without the rest of the plan.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "base/scratch_directory.hpp"
#include "harness/case_file.hpp"
#include "properties/cases/first_calls.hpp"
#include "properties/large/large_run.hpp"
#include "tests/support/kernels.hpp"

namespace fp4check::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::Field;

class Production {
 public:
  explicit Production(const char* fault) {
    setenv("FAULT", fault, 1);
    kernel_.emplace(build_directory() / "tests/ptx/emulator/production.so", RunnerOptions(),
                    CompileOptions{.emulated = true});
  }

  Judge& judge() { return kernel_->judge(); }

  CheckResult large_sizes(LargeEffort effort, std::size_t most_findings = 1) {
    Triage triage(judge());
    RunLoop loop(judge(), std::bind_front(&Triage::examine, &triage));
    LargeRun large(judge(), triage, loop, {});
    for (const LargeRecipe& recipe : plan_large_sizes(judge().contract(), effort, {}, 1)) {
      if (large.run(recipe) && triage.findings().distinct.size() >= most_findings) break;
    }
    CheckResult result{.findings = triage.findings().distinct};
    result.add(large.counts());
    return result;
  }

  CheckResult saved(std::vector<Case> cases) {
    return check(judge(), {.shapes = {{1, 32, 1}}, .fail_fast = true, .saved = std::move(cases), .is_short = true});
  }

 private:
  std::optional<LoadedKernel> kernel_;
};

constexpr LargeEffort kGrids{.grid_terms = 1LL << 36}, kModels{.model_terms = 1LL << 38};
constexpr LargeEffort kBoundaries{.boundary_terms = 1LL << 36};

TEST(LargeSizes, NameEachKindOfFault) {
  const std::vector<std::tuple<const char*, LargeEffort, const char*>> faults{
      {"rows_in_y", kGrids, "cannot have a grid.*passes at M = 65535 and fails at M = 65536.*limit of 65,535"},
      {"tiles_in_y strides", kBoundaries, "cannot have a grid.*fails at M = 524257, .*limit of 65,535"},
      {"cut_grid", kGrids, "never written.*limit of 65,535"},
      {"short_grid", kGrids, "M = 65536 and not at the sizes beside.*0 in 16 bits"},
      {"tuned", kModels, "at 28672x4096x1, .*M = 28672 and K = 4096 and not at the sizes beside"},
      {"signed_offset", kBoundaries, "production.cu:[0-9]+.*a reaches 2\\^31 bytes"},
      {"wrapped_offset", kBoundaries, "2\\^32 bytes"},
      {"wrapped_offset strides", kBoundaries, "2\\^32 bytes"},
      {"signed_offset strides persistent", kBoundaries, "a reaches 2\\^31 bytes"},
      {"wrapped_offset strides persistent", kBoundaries, "2\\^32 bytes"}};
  for (const auto& [fault, effort, diagnosis] : faults)
    EXPECT_THAT(faults_of(Production(fault).large_sizes(effort)), ContainsRegex(diagnosis)) << fault;
}

TEST(LargeSizes, FindAnOverflowBehindTheLimitOfAGrid) {
  const CheckResult result =
      Production("rows_in_y signed_offset").large_sizes({.grid_terms = 1LL << 36, .boundary_terms = 1LL << 36}, 3);
  EXPECT_THAT(faults_of(result), ContainsRegex("limit of 65,535"));
  EXPECT_THAT(faults_of(result), ContainsRegex("a reaches 2\\^31 bytes"));
}

TEST(LargeSizes, SeePastAKnownReadOutOfBounds) {
  const CheckResult result = Production("prefetches cut_grid").large_sizes(kGrids, 3);
  EXPECT_THAT(result.findings, ElementsAre(Field(&Finding::diagnosis, ContainsRegex("^it reads past the end of a")),
                                           Field(&Finding::diagnosis, ContainsRegex("never written.*limit of 65,535"))))
      << faults_of(result);
}

TEST(LargeSizes, ClaimNoSizeThatGaveNoOutput) {
  Production kernel("strides one_block");
  const CheckResult result = kernel.large_sizes(kGrids);
  EXPECT_GT(result.skipped_large, 0);
  EXPECT_EQ(result.inconclusive, 0);
  EXPECT_LT(result.coverage.largest.m, 1 << 24);
}

TEST(LargeSizes, AccuseNoSoundKernelOfWhatASampleLeftOut) {
  for (const char* form : {"", "strides", "workspace"}) {
    const CheckResult result = Production(form).large_sizes({1LL << 36, 1LL << 29, 0, 1LL << 36});
    EXPECT_EQ(faults_of(result), "") << form;
    EXPECT_GT(result.large, 5) << form;
  }
}

TEST(LargeSizes, GiveAPersistentGridManySmsAndAccuseNoKernelThatCannotBearThem) {
  EXPECT_GT(Production("strides persistent").large_sizes(kBoundaries).coverage.largest.m, 1 << 21);
  const CheckResult result = Production("strides persistent byte_of_sms").large_sizes(kBoundaries);
  EXPECT_EQ(faults_of(result), "");
  EXPECT_LT(result.coverage.largest.m, 1 << 20);
}

TEST(LargeSizes, CrossEachLimitOfTheOutputsBeforeTheNext) {
  const Contract contract = parse_contract("max_n = 256\noutputs = ['f32']", "test");
  std::set<int> bits;
  for (const LargeRecipe& recipe : plan_large_sizes(contract, {.boundary_terms = 1LL << 38}, {}, 1))
    bits.insert(std::ilogb(4.0 * static_cast<double>(recipe.shape.outputs())));
  EXPECT_THAT(bits, ::testing::IsSupersetOf({31, 32, 33}));
}

TEST(LargeSizes, GiveSmallCasesThatReplay) {
  for (const char* fault : {"wrapped_offset", "wrapped_offset strides persistent"}) {
    SCOPED_TRACE(fault);
    Production kernel(fault);
    const ScratchDirectory folder;
    save_case(folder.path() / "case",
              {kernel.large_sizes(kBoundaries).findings.at(0).failure.calls, kernel.judge().contract()});
    EXPECT_LT(std::filesystem::file_size(folder.path() / "case"), 1 << 20);
    const Case calls = load_case(folder.path() / "case").calls;
    EXPECT_THAT(faults_of(replay(kernel.judge(), calls)), ContainsRegex("2\\^32 bytes"));
    EXPECT_EQ(faults_of(replay(Production("").judge(), calls)), "");
  }
}

std::string faults_in(decltype(outgrown_graphs)* make_cases, const char* fault) {
  Production kernel(fault);
  return faults_of(kernel.saved(make_cases(kernel.judge().contract(), 1)));
}

TEST(Sequences, ReplayAGraphAfterItsWorkspaceHasGrown) {
  const auto faults = std::bind_front(faults_in, outgrown_graphs);
  EXPECT_EQ(faults("workspace"), "");
  EXPECT_THAT(faults("workspace frees"), ContainsRegex("a graph no longer works after a call.*use after free"));
  EXPECT_THAT(faults("workspace cleared_once"),
              ContainsRegex("reads an allocation that nothing wrote at production.cu"));
}

TEST(Sequences, OverlapTheFirstCallsOfAProcess) {
  const auto faults = std::bind_front(faults_in, overlapped_first_calls);
  EXPECT_EQ(faults("table"), "");
  EXPECT_THAT(faults("table unawaited"), ContainsRegex("its set-up comes too late; .*nothing to order their streams"));
}

TEST(Sequences, OverlapTwoCalls) {
  const auto trial = [](const char* fault) {
    Production kernel(fault);
    const Contract& contract = kernel.judge().contract();
    return kernel.judge().run(make_call({{4, 64, 1},
                                         {Pattern::kComb, AlphaKind::kOne, OutputType::kF32},
                                         plain_placement(contract),
                                         Launch::kOverlapped},
                                        contract));
  };
  EXPECT_FALSE(trial("").failed());
  EXPECT_THAT(trial("workspace").observation.message, ContainsRegex("nothing to order their streams"));
}

}  // namespace
}  // namespace fp4check::testing
