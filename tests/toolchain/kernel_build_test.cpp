// Building with the host's compilers, the cache, and the life of child processes.
#include "harness/toolchain/kernel_build.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "reference/errors.hpp"
#include "tests/toolchain/workspace.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

constexpr std::string_view kSource = R"(#include <fp4check/kernel.h>
#include "kernel.h"
#include "answer.h"
int fp4check_gemv(const fp4check_gemv_args* args) { (void)args; return ANSWER; }
)";

class KernelBuild : public Workspace {
 protected:
  int answer_of(const fs::path& source) const {
    void* library = dlopen(build_kernel(source, options).library.c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<int (*)(const void*)>(dlsym(library, "fp4check_gemv"))(nullptr);
  }

  // Makes $CC a script that runs `action` before each real compilation.
  void before_each_compilation(const std::string& action) {
    const fs::path script = write("compiler", "#!/bin/sh\ncd \"$(dirname \"$0\")\"\n[ \"$1\" = --version ] || { " +
                                                  action + "; }\nexec cc \"$@\"\n");
    fs::permissions(script, fs::perms::owner_all);
    set_variable("CC", script);
  }
};

TEST_F(KernelBuild, BuildsEachLanguageFromAnAwkwardPath) {
  const fs::path folder = "it's \"a\" $(folder), #1";
  write(folder / "include dir/answer.h", "#define ANSWER (BASE + 2)\n");
  options.include_dirs = {root / folder / "include dir"};
  options.flags = {"-DBASE=30 + 10"};
  for (const char* name : {"a b.c", "a b.cpp", "a b.cc", "a b.cxx"}) {
    EXPECT_EQ(answer_of(write(folder / name, kSource)), 42) << name;
  }
}

TEST_F(KernelBuild, CompilesAgainOnlyWhenSomethingChanged) {
  before_each_compilation("printf x >> count");
  write("include/answer.h", "#define ANSWER 1\n");
  options.include_dirs = {root / "include"};
  const fs::path source = write("kernel.c", kSource);
  const auto expect = [&](int answer, std::size_t compilations, const char* after) {
    EXPECT_EQ(answer_of(source), answer) << after;
    EXPECT_EQ(fs::file_size(root / "count"), compilations) << after;
  };
  expect(1, 1, "the first build");
  write("kernel.c", kSource);
  expect(1, 1, "saving the same text");
  write("include/answer.h", "#define ANSWER 2\n");
  expect(2, 2, "a changed header");
  write("answer.h", "#ifndef ANSWER\n#define ANSWER 3\n#endif\n");
  expect(3, 3, "a new header that hides the old");
  options.flags = {"-DANSWER=4"};
  expect(4, 4, "a new flag");
  write("kernel.c", "int fp4check_gemv(const void* args) { return 5; }");
  expect(5, 5, "a changed source");
  write(build_kernel(source, options).library, "damaged");
  expect(5, 6, "a damaged library");
}

TEST_F(KernelBuild, ConcurrentBuildsCompileOnce) {
  before_each_compilation("printf x >> count");
  write("answer.h", "#define ANSWER 7\n");
  const fs::path source = write("kernel.c", kSource);
  std::vector<std::future<int>> answers(4);
  for (auto& answer : answers) answer = std::async(std::launch::async, [&] { return answer_of(source); });
  for (auto& answer : answers) EXPECT_EQ(answer.get(), 7);
  EXPECT_EQ(fs::file_size(root / "count"), 1);
}

TEST_F(KernelBuild, AKilledBuildLeavesNoProcessAndNoLock) {
  // The compiler's own child holds a lock on `held` for as long as it lives.
  before_each_compilation("[ -e started ] || flock held sh -c 'touch started; sleep 300'");
  write("answer.h", "#define ANSWER 7\n");
  const fs::path source = write("kernel.c", kSource);
  const pid_t builder = fork();
  ASSERT_GE(builder, 0);
  if (builder == 0) _exit(answer_of(source));
  EXPECT_TRUE(eventually([&] { return fs::exists(root / "started"); }));
  kill(builder, SIGKILL);
  waitpid(builder, nullptr, 0);

  const int held = open((root / "held").c_str(), O_RDONLY | O_CLOEXEC);
  EXPECT_TRUE(eventually([&] { return flock(held, LOCK_EX | LOCK_NB) == 0; }));
  close(held);
  EXPECT_EQ(answer_of(source), 7);
}

TEST_F(KernelBuild, FailuresNameTheirCause) {
  const fs::path broken = write("broken.cpp", "int a = first_mistake;\nint b = second_mistake;\n");
  EXPECT_THAT([&] { answer_of(broken); },
              ThrowsMessage<CannotCheck>(
                  AllOf(HasSubstr("broken.cpp:1:"), HasSubstr("first_mistake"), Not(HasSubstr("second_mistake")))));
  EXPECT_THAT([&] { answer_of(root / "absent.cpp"); }, ThrowsMessage<InputError>(HasSubstr("absent.cpp")));
  EXPECT_THAT([&] { answer_of(write("kernel.rs", "")); }, ThrowsMessage<InputError>(HasSubstr(".cu")));
  set_variable("FP4CHECK_CACHE", broken);
  EXPECT_THAT([&] { answer_of(broken); }, ThrowsMessage<CannotCheck>(HasSubstr("FP4CHECK_CACHE")));
  set_variable("CXX", "no-such-compiler");
  EXPECT_THAT([&] { answer_of(broken); }, ThrowsMessage<CannotCheck>(HasSubstr("no-such-compiler")));
}

TEST_F(KernelBuild, TheCacheFollowsTheEnvironment) {
  set_variable("HOME", "/home/user");
  set_variable("XDG_CACHE_HOME", "/caches");
  set_variable("FP4CHECK_CACHE", "/own");
  EXPECT_EQ(cache_directory(), "/own");
  set_variable("FP4CHECK_CACHE", "");
  EXPECT_EQ(cache_directory(), "/caches/fp4check");
  set_variable("XDG_CACHE_HOME", "");
  EXPECT_EQ(cache_directory(), "/home/user/.cache/fp4check");
}

TEST(RunCommand, GivesTheStatusAndBothStreams) {
  const CommandResult result = run_command(
      {.words = {"sh", "-c", R"(cat; echo "$0"; echo "$WORD" >&2; exit 3)", "a $b"}, .environment = {{"WORD", "c"}}});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.output, "a $b\nc\n");
  EXPECT_EQ(run_command({.words = {"sh", "-c", "kill -TERM $$"}}).status, 128 + SIGTERM);
}

}  // namespace
}  // namespace fp4check
