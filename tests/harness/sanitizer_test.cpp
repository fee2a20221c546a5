#include "harness/process/sanitizer.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/errors.hpp"
#include "tests/support/checkout.hpp"
#include "tests/support/kernels.hpp"

namespace fp4check::testing {
namespace {

namespace fs = std::filesystem;

TEST(SanitizerReport, IsTheFirstOneAndItsCauseNamesNoThread) {
  const auto report = parse_sanitizer_report(R"(========= COMPUTE-SANITIZER
something that the kernel printed
========= Invalid __global__ write of size 4 bytes
=========     at store(int *)+0xa0 in kernel.cu:11
=========     by thread (3,0,0) in block (0,0,0)
=========     Access to 0x7f09a4800100 is out of bounds
========= 
========= Invalid __global__ read of size 1 bytes
)");
  ASSERT_TRUE(report);
  EXPECT_EQ(report->cause, "Invalid __global__ write of size 4 bytes at store(int *) in kernel.cu:11");
  EXPECT_EQ(report->text,
            report->cause + " by thread (3,0,0) in block (0,0,0); Access to 0x7f09a4800100 is out of bounds");
}

TEST(SanitizerReport, IsNotTheToolsOwnTalk) {
  EXPECT_FALSE(parse_sanitizer_report(
      "========= COMPUTE-SANITIZER\n========= Warning: a newer driver would help\n=========     here\n"
      "========= ERROR SUMMARY: 0 errors\n"));
  EXPECT_THROW((void)parse_sanitizer_report("========= Error: Device not supported.\n"), CannotCheck);
}

constexpr std::string_view kNotices = R"(========= COMPUTE-SANITIZER
========= Variable environment CUDA_COREDUMP_FILE is not supported by compute-sanitizer, clearing it before target process launch.
========= Generating coredump file core_1.nvcudmp
========= A notice of a later version
=========     that takes two lines
)";

TEST(SanitizerReport, IsNoNotice) { EXPECT_FALSE(parse_sanitizer_report(kNotices)); }

TEST(SanitizerReport, IsFoundBehindNoticesByItsHeadlineOrItsPlaceInTheCode) {
  for (const std::string_view report :
       {"Uninitialized __global__ memory read of size 4 bytes", "Barrier error detected. Divergent thread(s) in warp.",
        "Warning: Race reported between Write access at f()+0x10",
        "Warning: (Warp Level Programming) Potential RAW hazard detected at __shared__ 0x0",
        "Error: A fault of a later version\n=========     at f()+0x10 in k.cu:3"}) {
    EXPECT_TRUE(parse_sanitizer_report(fmt::format("{}========= {}\n", kNotices, report))) << report;
  }
}

TEST(SanitizerReport, IsNotAwaitedFromAToolInTrouble) {
  for (const std::string_view trouble :
       {"Internal Sanitizer Error: an uninitialized state", "Error in printing record", "Unknown record type 9"}) {
    EXPECT_THROW((void)parse_sanitizer_report(fmt::format("{}========= {}\n", kNotices, trouble)), CannotCheck);
  }
}

// The stand-in leaves its own output open as descriptor 9, where the kernel reports a race for it.
TEST(Sanitizer, TurnsAReportIntoAFindingWithItsCase) {
  const fs::path folder = fs::temp_directory_path() / ("fp4check-sanitizer-" + std::to_string(getpid()));
  fs::create_directories(folder);
  std::ofstream(folder / "compute-sanitizer")
      << "#!/bin/sh\nexec 9>&1\nwhile [ $# -gt 2 ]; do shift; done\nexec \"$@\"\n";
  fs::permissions(folder / "compute-sanitizer", fs::perms::owner_all);
  const std::string sound = path_in_checkout("examples/kernel.cpp");
  std::ofstream(folder / "racy.cpp") << R"kernel(#include <cstdio>
#define fp4check_gemv sound_gemv
#include ")kernel" << sound << R"kernel("
#undef fp4check_gemv
extern "C" int fp4check_gemv(const fp4check_gemv_args* args) {
  if (args->k > 100) dprintf(9, "========= Error: Race reported between Write access at f()+0xa0 in k.cu:9\n"
                                "=========     and Read access at f()+0xb0 in k.cu:12 [%d hazards]\n", int(args->k));
  return sound_gemv(args);
})kernel";
  setenv("PATH", (folder.string() + ":" + std::getenv("PATH")).c_str(), 1);
  setenv("FP4CHECK_CACHE", folder.c_str(), 1);

  LoadedKernel kernel((folder / "racy.cpp").string(), {.sanitizer = Sanitizer::kRacecheck});
  const CheckResult result = check(kernel.judge(), {});
  fs::remove_all(folder);
  ASSERT_EQ(result.findings.size(), 1);
  const Finding& finding = result.findings.front();
  EXPECT_EQ(finding.property, "sanitizer");
  EXPECT_EQ(finding.diagnosis,
            "racecheck: Race reported between Write access at f() in k.cu:9 and Read access at f() in k.cu:12 (when K "
            "is at least 112)");
  EXPECT_EQ(finding.failure.call().problem.shape, (Shape{1, 112, 1}));
}

}  // namespace
}  // namespace fp4check::testing
