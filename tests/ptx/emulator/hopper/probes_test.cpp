// With no card: that the probes are fit to be run on one, and that the emulator gives what one gave.
#include <gtest/gtest.h>

#include <set>

#include "base/files.hpp"
#include "base/scratch_directory.hpp"
#include "base/subprocess.hpp"
#include "tests/ptx/emulator/digests.hpp"
#include "tests/ptx/emulator/hopper/probes.hpp"
#include "tests/support/checkout.hpp"

namespace fp4check::testing {
namespace {

TEST(HopperProbes, AreValidPtx) {
  const ScratchDirectory folder;
  const std::string source = folder.path() / "probe.ptx", binary = folder.path() / "probe.cubin";
  for (const auto& [name, probe] : hopper_probes()) {
    write_file_atomically(source, probe.ptx);
    const CommandResult result = run_command({{FP4CHECK_PTXAS, "-arch=sm_90a", "-O0", source, "-o", binary}, {}});
    EXPECT_EQ(result.status, 0) << name << ": " << result.output;
  }
}

TEST(HopperProbes, HaveNoRaceAndEachGivesAnOutputOfItsOwn) {
  std::set<std::vector<std::uint8_t>> outputs;
  for (auto& [name, probe] : hopper_probes()) {
    SCOPED_TRACE(name);
    const std::string report = report_of(probe);
    EXPECT_EQ(report, "");
    if (!report.empty()) continue;
    const std::vector<std::uint8_t> output = emulate(probe);
    probe.seed = 3;
    EXPECT_TRUE(emulate(probe) == output);
    EXPECT_TRUE(outputs.insert(output).second);
  }
}

// hopper_gpu_test.cpp makes the recording. Changing a probe calls for a new one.
TEST(HopperProbes, MatchTheRecordedH200) {
  auto recorded = read_digests(path_in_checkout("tests/ptx/emulator/hopper/h200.tsv"));
  EXPECT_EQ(recorded.size(), hopper_probes().size());
  for (const auto& [name, probe] : hopper_probes()) EXPECT_EQ(digest_of(emulate(probe)), recorded[name]) << name;
}

}  // namespace
}  // namespace fp4check::testing
