#include <dlfcn.h>
#include <fp4check/gemv.h>
#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include <fp4check/testing.hpp>
#include <fstream>
#include <set>

namespace fp4check {
namespace {

using ::testing::HasSubstr;

TEST(Passes, TakesFlagsAndCarriesTheReport) {
  const ::testing::AssertionResult result = passes("cpu", {"--shape", "3x40x1"});
  EXPECT_TRUE(result);
  EXPECT_THAT(result.message(), HasSubstr("PASS"));
}

TEST(Passes, AKernelThatDoesNotBuildIsNotACaughtBug) {
  const std::string file = ::testing::TempDir() + "fp4check-broken-" + std::to_string(getpid()) + ".cpp";
  std::ofstream(file) << "#error half written\n";
  EXPECT_NONFATAL_FAILURE(EXPECT_FALSE(passes(file)), "half written");
  std::filesystem::remove(file);
}

TEST(Passes, ANameIsNeitherAFlagNorShellText) {
  for (const char* name : {"--help", "cpu; true", "$(echo cpu)", "'cpu'", ""}) {
    EXPECT_NONFATAL_FAILURE(EXPECT_FALSE(passes(name)), "could not check");
  }
}

TEST(RunCommand, TellsWhyThereIsNoExitStatus) {
  const detail::CommandResult missing = detail::run_command({"/no/such/fp4check"});
  EXPECT_EQ(missing.exit_status, -1);
  EXPECT_THAT(missing.output, HasSubstr("cannot run /no/such/fp4check"));

  const detail::CommandResult killed = detail::run_command({"sh", "-c", "kill -KILL $$"});
  EXPECT_EQ(killed.exit_status, -1);
  EXPECT_THAT(killed.output, HasSubstr("signal 9"));
}

TEST(LinkedKernels, ShareNoName) {
  const std::vector kernels{
      &fp4check_gemv_cpu,
#if FP4CHECK_HAS_CUDA
      &fp4check_gemv_exact,
      &fp4check_gemv_table,
#endif
  };
  EXPECT_EQ(std::set(kernels.begin(), kernels.end()).size(), kernels.size());
  for (const auto gemv : kernels) EXPECT_EQ(gemv(nullptr), FP4CHECK_REFUSED);
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "fp4check_gemv"), nullptr);
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "fp4check_contract"), nullptr);
}

}  // namespace
}  // namespace fp4check
