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

template <typename Field>
Field field_at(const void* record, std::size_t offset) {
  Field field{};
  std::memcpy(static_cast<void*>(&field), static_cast<const char*>(record) + offset, sizeof field);
  return field;
}

}  // namespace

std::string ptx_in(const void* wrapper, int architecture) {
  const auto* header = field_at<const char*>(wrapper, 8);
  if (field_at<U32>(header, 0) != kMagic) throw Unsupported("device code in a container of an unknown kind");
  const char* entry = header + field_at<U16>(header, 6);
  const char* end = entry + field_at<U64>(header, 8);
  std::string_view best;
  int newest = 0;
  while (entry < end) {
    const std::string_view payload(entry + field_at<U32>(entry, 4), field_at<U64>(entry, 8));
    const auto own = field_at<S32>(entry, 28);
    if (field_at<U16>(entry, 0) == kPtxKind && own <= architecture && own > newest) {
      newest = own;
      best = payload;
    }
    entry = payload.end();
  }
  if (newest == 0) throw Unsupported(fmt::format("a library with no PTX for sm_{} or an older GPU", architecture));
  best = best.substr(0, best.find('\0'));
  if (best.find("\n.target ") == best.npos) throw Unsupported("compressed PTX; build it with --no-compress");
  return std::string(best);
}

}  // namespace fp4check::ptx::emulator
