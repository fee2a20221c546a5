// From the addresses of a warp to the bytes that they name.
#pragma once

#include <array>
#include <string>

#include "ptx/emulator/machine/global_memory.hpp"
#include "ptx/emulator/machine/warp.hpp"

namespace fp4check::ptx::emulator {

enum class Use : U8 { kRead, kWrite };
constexpr const char* verb_of(Use use) { return use == Use::kRead ? "reads" : "writes"; }

struct Access {
  Space space = Space::kGeneric;
  Slot address = 0;  // Of 32 bits in the shared space, else of 64.
  U64 offset = 0;
  U32 size = 0, alignment = 0;
  Use use = Use::kRead;
};

struct Targets {
  alignas(64) std::array<U8*, kLanes> at;     // Those of other lanes mean nothing.
  Lanes shared = 0;                           // The lanes whose target is shared memory.
  Lanes watched = 0;                          // Those whose target is global memory that may be raced for.
  std::array<const Region*, kLanes> regions;  // Of those.
  Lanes remote = 0;                           // Those whose target is the shared memory of another block.
  std::array<Block*, kLanes> owners;          // Of those.
};

// Throws Fault unless each lane's access is aligned, lies within one object, and may write there if it does.
[[nodiscard]] Targets locate(const Op& op, Warp& warp, Lanes lanes, const Access& access);

// The same for one lane, at a generic address. The access's own address and offset do not count.
[[nodiscard]] Targets locate_at(const Op& op, Warp& warp, int lane, U64 address, const Access& access);

// Such as "byte 12 of tile".
[[nodiscard]] std::string describe_shared(const Kernel& kernel, U32 offset);

}  // namespace fp4check::ptx::emulator
