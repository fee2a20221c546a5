// The parts that need the CUDA Toolkit but no GPU.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/errors.hpp"
#include "harness/build/nvcc_driver.hpp"
#include "ptx/lowering/lowering.hpp"
#include "tests/toolchain/lowering_forms.hpp"
#include "tests/toolchain/workspace.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view kWidensOnBlackwell = R"(#include <fp4check/kernel.h>
#include "beside.h"
#include <elsewhere.h>
__global__ void widen(unsigned* words) {
#if __CUDA_ARCH__ >= 1000
  asm("{ .reg .b8 b; cvt.u8.u32 b, %0; cvt.rn.f16x2.e2m1x2 %0, b; }" : "+r"(*words));
#endif
}
int fp4check_gemv(const fp4check_gemv_args*) { return BESIDE + ELSEWHERE; }
)";

class Nvcc : public Workspace {
 protected:
  CommandResult assemble(const std::string& ptx, const std::string& target) const {
    const fs::path ptxas = fs::path(find_nvcc()).parent_path() / "ptxas";
    return run_command({.words = {ptxas, "-O1", "--warning-as-error", "-arch=sm_" + target, write("forms.ptx", ptx),
                                  "-o", root / "forms.cubin"}});
  }

  static int answer_of(const BuiltKernel& built) {
    void* library = dlopen(built.library.c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<int (*)(const void*)>(dlsym(library, "fp4check_gemv"))(nullptr);
  }
};

TEST_F(Nvcc, EveryFormIsBlackwellsAndAssemblesOnceLowered) {
  std::vector<LoweringForm> forms = lowering_forms();
  for (const LoweringForm& form : forms) EXPECT_FALSE(ptx::lower_ptx(form.ptx, 80).lowered.empty()) << form.ptx;
  for (const int device : {80, 90}) {
    const CommandResult lowered =
        assemble(ptx::lower_ptx(module_of(forms, "8.0"), device).text, ptx::full_target(device));
    EXPECT_EQ(lowered.status, 0) << lowered.output;
  }
  std::erase_if(forms, [](const LoweringForm& form) { return !form.in_cuda_13_0; });
  const CommandResult original = assemble(module_of(forms, "8.8"), "100a");
  EXPECT_EQ(original.status, 0) << original.output;
}

TEST_F(Nvcc, ChecksBlackwellsCodeUnlessTheFlagsCoverTheDevice) {
  const fs::path folder = "it's \"a\" $(folder), `too`";
  const fs::path source = write(folder / "my \"kernel\".cu", kWidensOnBlackwell);
  write(folder / "beside.h", "#define BESIDE 1\n");
  write(folder / "include dir/elsewhere.h", "#define ELSEWHERE 10\n");
  options.include_dirs = {root / folder / "include dir"};
  options.flags = {"-arch=sm_100a"};

  const BuiltKernel built = build_kernel(source, options);
  EXPECT_THAT(built.lowered, ElementsAre("cvt.rn.f16x2.e2m1x2"));
  EXPECT_EQ(answer_of(built), 11);
  EXPECT_THAT(read_file(built.library, 1 << 28),
              AllOf(HasSubstr("-arch sm_90a"), testing::Not(HasSubstr("-arch sm_100"))));

  const fs::file_time_type first_built = fs::last_write_time(built.library);
  const BuiltKernel cached = build_kernel(source, options);
  EXPECT_EQ(fs::last_write_time(cached.library), first_built);
  EXPECT_EQ(cached.lowered, built.lowered);

  write(folder / "include dir/elsewhere.h", "#define ELSEWHERE 20\n");
  EXPECT_EQ(answer_of(build_kernel(source, options)), 21);

  options.flags = {"-arch=sm_100a", "-gencode", "arch=compute_90,code=sm_90", "-std=c++17"};
  EXPECT_THAT(build_kernel(source, options).lowered, ElementsAre());
  EXPECT_TRUE(fs::is_empty(root / "tmp"));
}

TEST_F(Nvcc, AnOptionsFileAndAHeaderOfDeviceCodeAloneCount) {
  const fs::path source = write("my kernel/kernel.cu", R"(
#if defined(__CUDA_ARCH__) && __has_include("device.h")
#error the device has its header
#endif
extern "C" int fp4check_gemv(const void*) { return ANSWER; })");
  options.emulated_chip = "90";
  options.flags = {"-cudart=static", "--options-file", root / "options"};
  for (const int answer : {1, 2}) {
    write("options", "-DANSWER=" + std::to_string(answer));
    EXPECT_EQ(answer_of(build_kernel(source, options)), answer);
  }
  write("my kernel/device.h", "");
  EXPECT_THAT([&] { static_cast<void>(build_kernel(source, options)); },
              ThrowsMessage<CannotCheck>(HasSubstr("the device has its header")));
}

TEST_F(Nvcc, ASourceThatNeedsBlackwellBuildsWithNoFlags) {
  const fs::path source = write("packed.cu", R"(
__global__ void scale(float2* x) { x[0] = __fmul2_rn(x[1], x[2]); })");
  EXPECT_THAT(build_kernel(source, options).lowered, ElementsAre("mul.rn.f32x2"));
}

TEST_F(Nvcc, FailuresNameTheErrorOrTheInstruction) {
  const fs::path broken = write("a broken.cu", "#include \"absent.h\"\n");
  EXPECT_THAT([&] { static_cast<void>(build_kernel(broken, options)); },
              ThrowsMessage<CannotCheck>(AllOf(HasSubstr(broken.string() + ":1:"), HasSubstr("absent.h"))));
  const fs::path tensor =
      write("tensor.cu", R"(__global__ void wait() { asm volatile("tcgen05.wait::ld.sync.aligned;"); })");
  EXPECT_THAT([&] { static_cast<void>(build_kernel(tensor, options)); },
              ThrowsMessage<CannotCheck>(HasSubstr("did not build: cannot lower tcgen05.wait::ld.sync.aligned")));
  EXPECT_TRUE(fs::is_empty(root / "tmp"));
}

TEST_F(Nvcc, AKilledBuildLeavesNoTemporaryFile) {
  const fs::path source = write("kernel.cu", "__global__ void nothing() {}");
  const pid_t builder = fork();
  ASSERT_GE(builder, 0);
  if (builder == 0) _exit(static_cast<int>(build_kernel(source, options).lowered.size()));
  EXPECT_TRUE(eventually([&] { return !fs::is_empty(root / "tmp"); }));
  kill(builder, SIGKILL);
  waitpid(builder, nullptr, 0);
  EXPECT_TRUE(eventually([&] { return fs::is_empty(root / "tmp"); }));
}

}  // namespace
}  // namespace fp4check
