// Says what a race on global memory lacks.
#pragma once

#include <string>

#include "ptx/emulator/machine/access.hpp"
#include "ptx/emulator/races/history.hpp"
#include "ptx/emulator/races/timeline.hpp"

namespace fp4check::ptx::emulator {

struct Race {
  const Region& region;
  U64 offset = 0;
  Touch earlier;
  Use earlier_use = Use::kWrite, use = Use::kRead;
};

// Where the later access is that thread's.
[[noreturn]] void report(const Race& race, const Op& op, const Warp& warp, int lane);
// Where it is a copy, a memset or a free.
[[noreturn]] void report(const Race& race, const Timeline::Entry& earlier_task, std::string_view doing);

}  // namespace fp4check::ptx::emulator
