#include "ptx/emulator/races/race_report.hpp"

#include <fmt/core.h>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {
namespace {

std::string describe_offset(const Race& race) {
  return fmt::format("offset {}", race.region.begin - race.region.object_begin + race.offset);
}

// Such as "a launch writes c at k.cu:7".
std::string describe_earlier(const Race& race, const TaskRole& role) {
  if (role.kernel == nullptr) {
    constexpr std::array kDoers{"a copy or memset", "a launch", "the caller's last launch", "an operator of PyTorch"};
    return fmt::format("{} {} {}", kDoers[static_cast<std::size_t>(role.kind)], verb_of(race.earlier_use),
                       race.region.name);
  }
  return fmt::format("a launch {} {} at {}", verb_of(race.earlier_use), race.region.name,
                     role.kernel->sources->describe(race.earlier.place));
}

const char* lack_between_blocks(const Race& race, const Op& op, const Block& block, U32 thread) {
  if (race.earlier.has(Touch::kStrong) && op.strength != Strength::kWeak &&
      (!race.earlier.has(Touch::kWide) || op.has(kBlockScope)))
    return "though the scope of one of them is its block alone";
  if (block.signals.has_received(race.earlier, thread, false))
    return "with no fence after it has seen that block's signal";
  if (!block.kernel->awaits_signals) return "with nothing to order the two";
  if (block.kernel->has_block_scope) return "with no fence and signal between whose scope is wider than a block";
  return "with no fence between that and a signal which it has seen";
}

std::string describe_within_launch(const Race& race, const Op& op, const Block& block, U32 thread) {
  const std::string earlier =
      fmt::format("{} {} at {}", verb_of(race.earlier_use), race.region.name, block.line_of(race.earlier.place));
  if (race.earlier.has(Touch::kInFlight))
    return fmt::format("a bulk copy {}, and before a wait without .read has seen it end, a thread {} it", earlier,
                       verb_of(race.use));
  if (op.has(kReadOnly))
    return fmt::format("a thread {}, and the same launch reads it through the read-only cache", earlier);
  if (op.has(kAsyncProxy) && !block.kernel->has_proxy_fence)
    return fmt::format("a thread {}, and with no fence.proxy.async between, a bulk copy {} it", earlier,
                       verb_of(race.use));
  if (race.earlier.block == static_cast<U32>(block.number))
    return fmt::format("one thread {}, and with no barrier between, another {} it", earlier, verb_of(race.use));
  return fmt::format("one block {}, and {}, another {} it", earlier, lack_between_blocks(race, op, block, thread),
                     verb_of(race.use));
}

}  // namespace

void report(const Race& race, const Op& op, const Warp& warp, int lane) {
  const Block& block = *warp.block;
  const Moment& moment = block.launch->moment;
  if (race.earlier.task == static_cast<U32>(moment.task)) {
    warp.fail(op, lane, FaultKind::kGlobalRace, "a race: " + describe_within_launch(race, op, block, warp.thread(lane)),
              fmt::format("{}, first used by thread {} of block {}", describe_offset(race), race.earlier.thread,
                          race.earlier.block));
  }
  const Timeline::Entry& task = *moment.concurrent(race.earlier.task);
  const bool is_overlapped = task.number == moment.overlapped;
  warp.fail(op, lane, FaultKind::kLaunchRace,
            fmt::format("a race: {}, and {} {} it", describe_earlier(race, task.role),
                        is_overlapped ? "before griddepcontrol.wait, the next launch"
                                      : "with nothing to order their streams, a launch",
                        verb_of(race.use)),
            describe_offset(race));
}

void report(const Race& race, const Timeline::Entry& earlier_task, std::string_view doing) {
  throw Fault(FaultKind::kLaunchRace, cause_of(FaultKind::kLaunchRace, ""),
              fmt::format("a race: {}, and with nothing to order their streams, {} it ({})",
                          describe_earlier(race, earlier_task.role), doing, describe_offset(race)));
}

}  // namespace fp4check::ptx::emulator
