// Reading and writing whole files. Every failure is an InputError with the path and the system's reason.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace fp4check {

// Owns a file descriptor, or the -1 of a system call that failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  int get() const { return number_; }

 private:
  int number_;
};

struct MappedFile {
  std::span<const std::uint8_t> bytes;
  std::shared_ptr<const void> storage;  // Unmaps when the last copy goes.
};

[[nodiscard]] MappedFile map_file(const std::filesystem::path& path);

// Takes these bytes of a mapped file out of the process's memory. They are read again if they are needed.
void release_pages(std::span<const std::uint8_t> mapped);

// Also reads pipes. Refuses a folder, and anything longer than `max_bytes` without reading the rest.
[[nodiscard]] std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

// Makes missing folders. A reader sees the old file or the whole new one, even if the writer is killed or the disk
// fills. A path that is no regular file, such as /dev/stdout, is written in place.
void write_file_atomically(const std::filesystem::path& path, std::span<const std::string_view> pieces);
void write_file_atomically(const std::filesystem::path& path, std::string_view text);

// Adds `text` at the end in one piece, after `separator` unless the file is empty. Other writers may do so meanwhile.
void append_to_file(const std::filesystem::path& path, std::string_view separator, std::string_view text);

// The absolute path, without links, of the file that a write to `path` would reach. It need not exist.
[[nodiscard]] std::filesystem::path resolved_path(const std::filesystem::path& path);

// By any spelling or link, a hard one too. Neither need exist.
[[nodiscard]] bool is_same_file(const std::filesystem::path& first, const std::filesystem::path& second);

// The way down from `folder` to `path`, if it lies there once links are followed.
[[nodiscard]] std::optional<std::filesystem::path> path_within(const std::filesystem::path& path,
                                                               const std::filesystem::path& folder);

// Whether standard output or standard error goes there.
[[nodiscard]] bool is_standard_stream(const std::filesystem::path& path);

}  // namespace fp4check
