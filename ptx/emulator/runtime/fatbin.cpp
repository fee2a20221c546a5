#include "ptx/emulator/runtime/fatbin.hpp"

#include <fmt/core.h>

#include <cstring>
#include <string_view>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {
namespace {

constexpr U32 kMagic = 0xBA55ED50;
constexpr U16 kPtxKind = 1;

// Byte offsets of fields. The wrapper points to a header, after which come entries, each followed by its payload.
constexpr std::size_t kWrapperHeaderAt = 8;
constexpr std::size_t kHeaderSizeAt = 6, kEntriesSizeAt = 8;
constexpr std::size_t kEntrySizeAt = 4, kPayloadSizeAt = 8, kArchitectureAt = 28;

template <typename Field>
Field field_at(const void* record, std::size_t offset) {
  Field field{};
  std::memcpy(static_cast<void*>(&field), static_cast<const char*>(record) + offset, sizeof field);
  return field;
}

}  // namespace

std::string ptx_in(const void* wrapper, int architecture) {
  const auto* header = field_at<const char*>(wrapper, kWrapperHeaderAt);
  if (field_at<U32>(header, 0) != kMagic) throw Unsupported("device code in a container of an unknown kind");
  const char* entry = header + field_at<U16>(header, kHeaderSizeAt);
  const char* end = entry + field_at<U64>(header, kEntriesSizeAt);
  std::string_view best;
  int newest = 0;
  while (entry < end) {
    const std::string_view payload(entry + field_at<U32>(entry, kEntrySizeAt), field_at<U64>(entry, kPayloadSizeAt));
    const auto own = field_at<S32>(entry, kArchitectureAt);
    if (field_at<U16>(entry, 0) == kPtxKind && own <= architecture && own > newest) {
      newest = own;
      best = payload;
    }
    entry = payload.end();
  }
  if (newest == 0) {
    throw Unsupported(
        fmt::format("a library with no PTX for sm_{0} or an older GPU. If it compiles itself, clear its cache and set "
                    "NVCC_APPEND_FLAGS='-gencode=arch=compute_{0}{1},code=compute_{0}{1} --no-compress -lineinfo'",
                    architecture, architecture >= 90 ? "a" : ""));
  }
  best = best.substr(0, best.find('\0'));
  if (best.find("\n.target ") == best.npos) throw Unsupported("compressed PTX; build it with --no-compress");
  return std::string(best);
}

}  // namespace fp4check::ptx::emulator
