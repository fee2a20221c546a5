#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/errors.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;
using FileStatus = struct stat;

[[noreturn]] void fail_to(std::string_view action, const fs::path& path, std::string_view reason) {
  throw InputError(fmt::format("cannot {} {}: {}", action, path.empty() ? "''" : path.string(), reason));
}

[[noreturn]] void fail_to(std::string_view action, const fs::path& path, int error = errno) {
  fail_to(action, path, std::generic_category().message(error));
}

void write_all(int descriptor, std::span<const std::string_view> pieces, const fs::path& path) {
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = ::write(descriptor, piece.data(), piece.size());
      if (written < 0 && errno != EINTR) fail_to("write", path);
      if (written > 0) piece.remove_prefix(written);
    }
  }
}

// The descriptor of standard output or error if that is this file, else -1.
int standard_stream_of(const FileStatus& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    FileStatus status{};
    if (::fstat(stream, &status) == 0 && status.st_dev == file.st_dev && status.st_ino == file.st_ino) return stream;
  }
  return -1;
}

// Renaming over a link would replace the link, not the file that it names, which need not exist yet.
fs::path follow_links(const fs::path& path) {
  constexpr int kMaxLinks = 40;
  fs::path target = path;
  for (int links = 0; links < kMaxLinks; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(target, not_a_link);
    if (not_a_link) return target;
    target = target.parent_path() / next;
  }
  fail_to("write", path, ELOOP);
}

// Unlike mkstemp, this leaves the permissions to the umask.
std::pair<int, fs::path> create_temporary(const fs::path& folder, const fs::path& path) {
  static std::atomic<unsigned> serial{0};
  while (true) {
    fs::path name = folder / fmt::format(".fp4check-{}-{}.tmp", ::getpid(), serial++);
    const int descriptor = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) return {descriptor, std::move(name)};
    if (errno != EEXIST) fail_to("write", path);
  }
}

void replace_file(const fs::path& path, std::span<const std::string_view> pieces, const FileStatus* old) {
  const fs::path target = follow_links(path);
  if (!target.has_filename()) fail_to("write", path, "the path does not end in a file name");
  std::error_code error;
  if (target.has_parent_path()) fs::create_directories(target.parent_path(), error);
  if (error) fail_to("write", path, error.message());

  const auto [number, temporary] = create_temporary(target.parent_path(), path);
  const Descriptor file(number);
  try {
    if (old != nullptr) ::fchmod(file.get(), old->st_mode & 0777);  // Some file systems keep no permissions.
    write_all(file.get(), pieces, path);
    // Some file systems report a full disk no sooner than this.
    if (::fsync(file.get()) != 0 && errno != EINVAL) fail_to("write", path);
    if (::rename(temporary.c_str(), target.c_str()) != 0) fail_to("write", path);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

MappedFile map_file(const fs::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // A named pipe must not block.
  FileStatus status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) fail_to("read", path);
  if (S_ISDIR(status.st_mode)) fail_to("read", path, EISDIR);
  if (!S_ISREG(status.st_mode)) fail_to("read", path, "it is a pipe or a device; save its contents to a file first");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) fail_to("read", path);
  return {{static_cast<const std::uint8_t*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapping) { ::munmap(mapping, size); })};
}

void release_pages(std::span<const std::uint8_t> mapped) {
  if (mapped.empty()) return;
  const auto address = reinterpret_cast<std::uintptr_t>(mapped.data());
  const std::uintptr_t lead = address % ::sysconf(_SC_PAGESIZE);
  ::madvise(reinterpret_cast<void*>(address - lead), lead + mapped.size(), MADV_DONTNEED);
}

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) fail_to("read", path);
  std::string text;
  std::array<char, 1 << 16> chunk;
  while (true) {
    // One byte past the limit is enough to tell that the file is too long.
    const ssize_t got = ::read(file.get(), chunk.data(), std::min(chunk.size() - 1, max_bytes - text.size()) + 1);
    if (got == 0) return text;
    if (got < 0 && errno != EINTR) fail_to("read", path);
    if (got > 0) text.append(chunk.data(), got);
    if (text.size() > max_bytes)
      fail_to("read", path, fmt::format("it is longer than the limit of {} bytes", max_bytes));
  }
}

void write_file_atomically(const fs::path& path, std::span<const std::string_view> pieces) {
  FileStatus old{};
  if (::stat(path.c_str(), &old) != 0) {
    replace_file(path, pieces, nullptr);
  } else if (const int stream = standard_stream_of(old); stream >= 0) {
    // Output that was redirected to a file must keep what it holds and its position.
    write_all(stream, pieces, path);
  } else if (S_ISREG(old.st_mode)) {
    replace_file(path, pieces, &old);
  } else {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.get() < 0) fail_to("write", path);
    write_all(file.get(), pieces, path);
  }
}

void write_file_atomically(const fs::path& path, std::string_view text) {
  write_file_atomically(path, std::span<const std::string_view>(&text, 1));
}

void append_to_file(const fs::path& path, std::string_view separator, std::string_view text) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (file.get() < 0) fail_to("write", path);
  ::flock(file.get(), LOCK_EX);  // For NFS, where appends can collide. Some file systems have no locks, and need none.
  const std::string piece = fmt::format("{}{}", ::lseek(file.get(), 0, SEEK_END) > 0 ? separator : "", text);
  write_all(file.get(), std::array<std::string_view, 1>{piece}, path);
  if (::fsync(file.get()) != 0 && errno != EINVAL) fail_to("write", path);
}

fs::path resolved_path(const fs::path& path) {
  fs::path resolved = path.is_absolute() ? fs::path("/") : fs::current_path();
  // Part by part, since "missing/../link" reaches the link once a write has made the missing folder.
  for (const fs::path& part : path.relative_path()) {
    if (part.empty()) continue;
    std::error_code error;
    const fs::path next = follow_links(resolved / part);
    resolved = fs::weakly_canonical(next, error);
    if (error) resolved = next.lexically_normal();
    if (!resolved.has_filename()) resolved = resolved.parent_path();
  }
  return resolved;
}

bool is_same_file(const fs::path& first, const fs::path& second) {
  if (first.empty() || second.empty()) return false;
  const fs::path one = resolved_path(first), other = resolved_path(second);
  std::error_code missing;
  return one == other || fs::equivalent(one, other, missing);
}

std::optional<fs::path> path_within(const fs::path& path, const fs::path& folder) {
  fs::path way = resolved_path(path).lexically_relative(resolved_path(folder));
  if (way.empty() || way == "." || *way.begin() == "..") return std::nullopt;
  return way;
}

bool is_standard_stream(const fs::path& path) {
  FileStatus status{};
  return ::stat(path.c_str(), &status) == 0 && standard_stream_of(status) >= 0;
}

}  // namespace fp4check
