// A GPU loses the poison in shared memory when it loads code or serves another process. A saved case has to outlast it.
#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/support/kernels.hpp"

namespace fp4check::testing {
namespace {

struct Loss {
  int calls, leftover;
};

LoadedKernel kernel_with(Loss loss) {
  setenv("LOST_CALLS", std::to_string(loss.calls).c_str(), 1);
  setenv("LEFTOVER", std::to_string(loss.leftover).c_str(), 1);
  return LoadedKernel(build_directory() / "tests/ptx/emulator" / "lost_poison.so", {}, {.emulated = true});
}

void expect_replay_after(Loss while_checking) {
  const CheckResult found = check(kernel_with(while_checking).judge(), {.fail_fast = true});
  ASSERT_THAT(faults_of(found), ::testing::HasSubstr("shared memory that nothing wrote"));
  for (const int calls : {1, 2, 40}) {
    const CheckResult again = replay(kernel_with({calls, 0}).judge(), found.findings.front().failure.calls);
    EXPECT_THAT(faults_of(again), ::testing::HasSubstr("shared memory that nothing wrote")) << calls << " calls lost";
  }
}

TEST(UnwrittenSharedMemory, FoundByTheEmulatorIsReplayedOnAGpu) { expect_replay_after({0, 0}); }

TEST(UnwrittenSharedMemory, FoundOnAQuietGpuIsReplayedOnABusyOne) { expect_replay_after({1, 0}); }

TEST(UnwrittenSharedMemory, FoundThroughALeftoverIsReplayedWithoutIt) { expect_replay_after({1, 7}); }

}  // namespace
}  // namespace fp4check::testing
