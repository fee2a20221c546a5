#include "base/content_hash.hpp"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/errors.hpp"
#include "base/files.hpp"

namespace fp4check {
namespace {

std::string hash_of_bytes(const void* bytes, std::size_t size) {
  const XXH128_hash_t hash = XXH3_128bits(bytes, size);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

std::string content_hash(const std::vector<std::string>& parts) {
  std::string joined;
  for (const std::string& part : parts) joined.append(std::to_string(part.size())).append(":").append(part);
  return hash_of_bytes(joined.data(), joined.size());
}

std::string file_hash(const std::filesystem::path& path) {
  try {
    const MappedFile file = map_file(path);
    return hash_of_bytes(file.bytes.data(), file.bytes.size());
  } catch (const InputError&) {
    return "unreadable";
  }
}

}  // namespace fp4check
