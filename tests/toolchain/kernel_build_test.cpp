// Building with the host's compilers, the cache, and the life of child processes.
#include "harness/build/kernel_build.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <future>

#include "base/errors.hpp"
#include "harness/build/cache_entries.hpp"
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
    const fs::path script = write(
        "compiler", "#!/bin/sh\ncd \"$(dirname \"$0\")\"\n[ \"$1\" = -v ] || { " + action + "; }\nexec cc \"$@\"\n");
    fs::permissions(script, fs::perms::owner_all);
    set_variable("CC", script);
  }

  // For a library that needs another: this process would go on using the one that it loaded first.
  int answer_in_new_process(const fs::path& source) const {
    const pid_t child = fork();
    if (child == 0) _exit(answer_of(source));
    int status = 0;
    waitpid(child, &status, 0);
    return shell_status(status);
  }

  void shell(const std::string& command) const {
    const CommandResult result = run_command({.words = {"sh", "-ec", "cd \"$0\"; " + command, root}});
    ASSERT_EQ(result.status, 0) << result.output;
  }

  // A kernel whose library takes a little over 0.4 MB.
  fs::path large_source(int answer) const {
    const std::string number = std::to_string(answer);
    return write(number + ".c", "char filler[400000] = {1};\nint fp4check_gemv(void) { return " + number + "; }");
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

TEST_F(KernelBuild, ARebuiltLibraryIsLinkedAgain) {
  const fs::path source = write("kernel.c", "int helper(void);\nint fp4check_gemv(void) { return helper(); }");
  options.flags = {"-L" + (root / "first").string(), "-L" + root.string(), "-lu", "-Wl,-rpath," + root.string()};
  int answer = 0;
  for (const char* make : {"ar rc libu.a u.o", "ar rc libu.a u.o", "cc -shared u.o -o libu.so",
                           "cc -shared u.o -o libu.so", "mkdir first; ar rcT first/libu.a u.o", "true"}) {
    write("u.c", "int helper(void) { return " + std::to_string(++answer) + "; }");
    shell(std::string("cc -fPIC -c u.c; ") + make);
    EXPECT_EQ(answer_in_new_process(source), answer) << make;
  }
}

TEST_F(KernelBuild, FilesThatOnlyFlagsOrTheAssemblerNameCount) {
  write("byte", "\1");
  const fs::path source =
      write("kernel.c", R"(__asm__(".data; byte: .incbin \")" + (root / "byte").string() + R"(\"; .text");
extern __attribute__((visibility("hidden"))) char byte;
int fp4check_gemv(void) { return ANSWER + byte; })");
  options.flags = {"@" + write("outer", "@" + write("inner", "-DANSWER=10").string()).string()};
  EXPECT_EQ(answer_of(source), 11);
  write("inner", "-DANSWER=20");
  EXPECT_EQ(answer_of(source), 21);
  write("byte", "\2");
  EXPECT_EQ(answer_of(source), 22);
}

TEST_F(KernelBuild, AHeaderThatIsFoundOnlyNowCounts) {
  const fs::path source = write("source/kernel.c", R"(#include <deep/in/answer.h>
#if __has_include("../switch.h")
#define EXTRA 100
#else
#define EXTRA 0
#endif
int fp4check_gemv(void) { return ANSWER + EXTRA; })");
  for (const std::string version : {"1", "2", "3"})
    write("v" + version + "/deep/in/answer.h", "#define ANSWER " + version);
  set_variable("C_INCLUDE_PATH", root / "v1");
  options.flags = {"-I" + (root / "early").string(), "-isystem", root / "the current version"};
  EXPECT_EQ(answer_of(source), 1);
  set_variable("C_INCLUDE_PATH", root / "v2");
  EXPECT_EQ(answer_of(source), 2);
  shell("ln -s v3 'the current version'");
  EXPECT_EQ(answer_of(source), 3);
  shell("ln -sfn v1 'the current version'");
  EXPECT_EQ(answer_of(source), 1);
  write("early/deep/in/answer.h", "#define ANSWER 4");
  EXPECT_EQ(answer_of(source), 4);
  write("switch.h", "");
  EXPECT_EQ(answer_of(source), 104);
}

TEST_F(KernelBuild, TheWorkingFolderCountsOnlyWhereAFileIsFoundThroughIt) {
  before_each_compilation("printf x >> count; cd \"$OLDPWD\"");
  const fs::path source = write("source/kernel.c", kSource);
  options.flags = {"-Iinclude", "-I" + write("last/answer.h", "#define ANSWER 3").parent_path().string()};
  write("one/include/answer.h", "#define ANSWER 1");
  write("two/include/answer.h", "#define ANSWER 2");
  const fs::path start = fs::current_path();
  for (const auto& [folder, answer] : {std::pair{"source", 3}, {"last", 3}, {"one", 1}, {"two", 2}}) {
    fs::current_path(root / folder);
    EXPECT_EQ(answer_of(source), answer) << folder;
  }
  fs::current_path(start);
  EXPECT_EQ(fs::file_size(root / "count"), 3);
}

TEST_F(KernelBuild, AnUpgradedCompilerAndTheVariablesOfItsWrapperCount) {
  const fs::path source = write("kernel.c", "int fp4check_gemv(void) { return ANSWER; }");
  before_each_compilation("set -- \"$@\" -DANSWER=1");
  EXPECT_EQ(answer_of(source), 1);
  before_each_compilation("set -- \"$@\" -DANSWER=2");
  EXPECT_EQ(answer_of(source), 2);
  write("compiler", "#!/bin/sh\nexec cc \"$@\" $SITE_FLAGS\n");
  fs::permissions(root / "compiler", fs::perms::owner_all);
  for (const int answer : {3, 4}) {
    set_variable("SITE_FLAGS", "-DANSWER=" + std::to_string(answer));
    EXPECT_EQ(answer_of(source), answer);
  }
}

TEST_F(KernelBuild, AnEditThatKeepsTheSizeAndTheTimeCounts) {
  const fs::path header = write("answer.h", "#define ANSWER 1\n");
  const fs::path source = write("kernel.c", kSource);
  const fs::file_time_type saved = fs::last_write_time(header);
  std::this_thread::sleep_for(std::chrono::seconds(3));  // A younger file is always read.
  EXPECT_EQ(answer_of(source), 1);
  std::ofstream(header) << "#define ANSWER 2\n";
  fs::last_write_time(header, saved);
  std::this_thread::sleep_for(std::chrono::seconds(3));
  EXPECT_EQ(answer_of(source), 2);
}

TEST_F(KernelBuild, AFileThatIsSavedDuringTheBuildIsNotTrusted) {
  before_each_compilation("[ -z \"$SAVE\" ] || { cat answer.h; echo '#define ANSWER 2' > answer.h; }");
  const fs::path source = write("kernel.c", kSource);
  for (const auto& [save, answer] : {std::pair{"yes", 2}, {"", 1}}) {
    write("answer.h", "#define ANSWER 1\n");
    set_variable("SAVE", save);
    EXPECT_EQ(answer_of(source), answer);
  }
}

TEST_F(KernelBuild, AFullCacheLosesWhatWasUsedLongestAgo) {
  before_each_compilation("printf x >> count");
  set_variable("FP4CHECK_CACHE_MB", "1");
  const std::string others_bytes(2'000'000, 'x');
  const std::array others{write(cache_directory() / "notes", others_bytes),
                          write(cache_entries_directory() / "job-of-the-user/notes", others_bytes)};
  for (const auto& [answer, compilations] : {std::pair{1, 1}, {2, 2}, {1, 2}, {3, 3}, {1, 3}, {3, 3}, {2, 4}}) {
    EXPECT_EQ(answer_in_new_process(large_source(answer)), answer);
    EXPECT_EQ(fs::file_size(root / "count"), compilations) << answer;
  }
  for (const fs::path& file : others) EXPECT_TRUE(fs::exists(file));
}

TEST_F(KernelBuild, WhatARunningCheckUsesOutlastsEvictionsAndNewBuilds) {
  set_variable("FP4CHECK_CACHE_MB", "0");
  const fs::path source = large_source(1);
  const fs::path library = build_kernel(source, options).library;
  const std::string code = read_file(library, 1 << 20);
  write(source, "int fp4check_gemv(void) { return 2; }");
  EXPECT_EQ(answer_in_new_process(source), 2);
  EXPECT_EQ(read_file(library, 1 << 20), code);
  set_variable("FP4CHECK_CACHE_MB", "1G");
  EXPECT_THAT([&] { answer_of(source); }, ThrowsMessage<InputError>(HasSubstr("FP4CHECK_CACHE_MB is '1G'")));
}

TEST_F(KernelBuild, RunsThatEvictEachOtherAllGetTheirOwnCode) {
  set_variable("FP4CHECK_CACHE_MB", "0");
  const std::array sources{large_source(0), large_source(1)};
  std::array<pid_t, 4> runs{};
  for (pid_t& run : runs) {
    run = fork();
    if (run != 0) continue;
    for (const int answer : {0, 1, 0}) {
      if (answer_in_new_process(sources[answer]) != answer) _exit(1);
    }
    _exit(0);
  }
  for (const pid_t run : runs) {
    int status = -1;
    waitpid(run, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST_F(KernelBuild, ABuildThatCannotBeTracedRunsAndListsNoInputs) {
  // A process has one tracer at most, so the inner one is refused.
  const std::string stand_in = options.support_dir / "nvcc-lowering";
  const CommandResult result = run_command({.words = {stand_in, "--record", root / "tmp", root / "outer", stand_in,
                                                      "--record", root / "tmp", root / "inner", "sh", "-c", "exit 7"}});
  EXPECT_EQ(result.status, 7) << result.output;
  EXPECT_TRUE(fs::exists(root / "outer"));
  EXPECT_FALSE(fs::exists(root / "inner"));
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
