#include "base/files.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/reference/support.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using Files = TestInFolder;

constexpr std::size_t kNoLimit = SIZE_MAX;

TEST_F(Files, ReadsBackWhatWasWrittenIntoNewFolders) {
  const fs::path path = folder() / "new" / "with space" / std::string(255, 'n');
  const std::string large(200'000, 'x');
  write_file_atomically(path, std::array<std::string_view, 3>{std::string_view("a\0b", 3), "", large});
  EXPECT_EQ(read_file(path, kNoLimit), std::string("a\0b", 3) + large);
}

TEST_F(Files, KeepsAMappingIntactWhenItsFileIsReplaced) {
  write_file_atomically(folder() / "file", "old");
  const MappedFile mapped = map_file(folder() / "file");
  write_file_atomically(folder() / "file", "");
  EXPECT_THAT(mapped.bytes, testing::ElementsAre('o', 'l', 'd'));
  EXPECT_TRUE(map_file(folder() / "file").bytes.empty());
}

TEST_F(Files, NamesThePathAndTheReason) {
  const fs::path missing = folder() / "missing";
  const auto not_found = AllOf(HasSubstr(missing), HasSubstr("No such file"));
  EXPECT_THAT(input_error_of([&] { std::ignore = read_file(missing, 1); }), not_found);
  EXPECT_THAT(input_error_of([&] { std::ignore = map_file(missing); }), not_found);
  EXPECT_THAT(input_error_of([&] { std::ignore = read_file(folder(), 1); }), HasSubstr("Is a directory"));
  EXPECT_THAT(input_error_of([&] { std::ignore = map_file(folder()); }), HasSubstr("Is a directory"));
  EXPECT_THAT(input_error_of([&] { write_file_atomically(folder(), "x"); }), HasSubstr("Is a directory"));
  EXPECT_THAT(input_error_of([&] { write_file_atomically(missing / "", "x"); }), HasSubstr("file name"));
  write_file_atomically(folder() / "file", "x");
  EXPECT_THAT(input_error_of([&] { write_file_atomically(folder() / "file/x", "x"); }), HasSubstr("Not a directory"));
}

TEST_F(Files, RefusesAFileOverTheLimit) {
  write_file_atomically(folder() / "file", "12345");
  EXPECT_EQ(read_file(folder() / "file", 5), "12345");
  EXPECT_THAT(input_error_of([&] { std::ignore = read_file(folder() / "file", 4); }), HasSubstr("limit of 4 bytes"));
}

TEST_F(Files, ReadsAndWritesAPipeInPlace) {
  const fs::path pipe = folder() / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_THAT(input_error_of([&] { std::ignore = map_file(pipe); }), HasSubstr("pipe or a device"));
  const std::string text(300'000, 'p');
  const std::jthread writer([&] { write_file_atomically(pipe, text); });
  EXPECT_EQ(read_file(pipe, kNoLimit), text);
  EXPECT_TRUE(fs::is_fifo(pipe));
}

TEST_F(Files, WritesThroughALinkAndKeepsPermissions) {
  fs::create_symlink("target", folder() / "link");
  write_file_atomically(folder() / "link", "first");
  fs::permissions(folder() / "target", fs::perms::owner_all);
  write_file_atomically(folder() / "link", "second");
  EXPECT_TRUE(fs::is_symlink(folder() / "link"));
  EXPECT_EQ(read_file(folder() / "target", kNoLimit), "second");
  EXPECT_EQ(fs::status(folder() / "target").permissions(), fs::perms::owner_all);
  fs::create_symlink("loop", folder() / "loop");
  EXPECT_THAT(input_error_of([&] { write_file_atomically(folder() / "loop", "x"); }), HasSubstr("symbolic links"));
}

TEST_F(Files, KeepsItsPlaceInRedirectedOutput) {
  const fs::path log = folder() / "log";
  const auto write_between_prints = [&] {
    ::dup2(::open(log.c_str(), O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
    std::ignore = ::write(STDOUT_FILENO, "a", 1);
    write_file_atomically("/dev/stdout", "b");
    std::ignore = ::write(STDOUT_FILENO, "c", 1);
    ::_exit(0);
  };
  EXPECT_EXIT(write_between_prints(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(read_file(log, kNoLimit), "abc");
}

// A limit on the size of files stands in for a full disk.
[[noreturn]] void write_past_size_limit(const fs::path& path, sighandler_t on_limit) {
  const rlimit limit{4096, 4096};
  ::setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, on_limit);
  std::fputs(input_error_of([&] { write_file_atomically(path, std::string(10'000, 'x')); }).c_str(), stderr);
  ::_exit(0);
}

TEST_F(Files, KeepsTheOldFileWhenAWriteFailsOrIsKilled) {
  const fs::path path = folder() / "file";
  write_file_atomically(path, "old");
  EXPECT_EXIT(write_past_size_limit(path, SIG_IGN), testing::ExitedWithCode(0), "cannot write .*file: File too large");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder()), {}), 1);
  EXPECT_EXIT(write_past_size_limit(path, [](int) { std::raise(SIGKILL); }), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(path, kNoLimit), "old");
}

}  // namespace
}  // namespace fp4check
