// Lets PyTorch run its own operators on the host, on the emulator's memory and as work of the emulator's streams.
// python/fp4check/_adapter/_emulator.py calls these functions.
#include <fmt/core.h>

#include <memory>
#include <span>

#include "ptx/emulator/races/global_watch.hpp"
#include "ptx/emulator/runtime/api.hpp"

namespace fp4check::ptx::emulator {
namespace {

// The span of a tensor.
struct Operand {
  U64 address, size;
  bool is_written;
  bool has_gaps;  // Those may be another stream's.
};

// Replays the operator of that number, or with its negative says that no graph holds it any more.
using Replay = void (*)(S64 number);

void watch(Runtime& runtime, const Moment& moment, const std::string& name, const Operand& operand) {
  const Region& region = region_for(runtime, operand.address, operand.size, operand.is_written, name);
  Moment seen = moment;
  if (operand.has_gaps) seen.timeline = nullptr;
  if (operand.has_gaps && !operand.is_written) return;
  const Use use = operand.is_written ? Use::kWrite : Use::kRead;
  watch_transfer(seen, region, operand.address - region.begin, operand.size, use,
                 fmt::format("{} {}", name, verb_of(use)));
}

Work work_of(Runtime& runtime, const char* name, std::span<const Operand> operands, std::function<void()> then) {
  return {[&runtime, name = fmt::format("PyTorch's {}", name), own = std::vector(operands.begin(), operands.end()),
           then = std::move(then)](const Moment& moment) {
            for (const Operand& operand : own) watch(runtime, moment, name, operand);
            Sample* sample = runtime.conditions.sample;
            if (sample != nullptr && sample->is_partial()) sample->leave_partial(moment.task, false);
            then();
          },
          {TaskRole::Kind::kOperator}};
}

}  // namespace

extern "C" {

// Where the host finds those bytes of the device. Null unless one allocation or tensor holds them all.
U8* fp4check_emulated_bytes(U64 address, U64 size) {
  const std::scoped_lock lock(the_runtime().mutex);
  const Region* region = the_runtime().memory.find(address, size);
  return region == nullptr ? nullptr : region->bytes + (address - region->begin);
}

// Runs all that the operator would wait for on that stream, so that the caller can do its work at once. No other
// stream comes to know of that.
void fp4check_emulated_operator(cudaStream_t stream, const char* name, const Operand* operands, std::size_t count) {
  serve([&](Runtime& runtime) {
    runtime.streams.run_up_to(
        runtime.streams.submit(stream_of(stream), work_of(runtime, name, {operands, count}, [] {})));
  });
}

void fp4check_emulated_capture(cudaStream_t stream, const char* name, const Operand* operands, std::size_t count,
                               Replay replay, S64 number) {
  serve([&](Runtime& runtime) {
    const std::shared_ptr<void> held(nullptr, [=](void*) { replay(-number); });
    runtime.streams.submit(stream_of(stream),
                           work_of(runtime, name, {operands, count}, [=, kept = held] { replay(number); }));
  });
}

// 0 in an ordinary call, 1 in a spread one, and 2 once that has left some of its work out.
int fp4check_emulated_sampling() {
  const Sample* sample = the_runtime().conditions.sample;
  return sample == nullptr ? 0 : (sample->is_partial() ? 2 : 1);
}

}  // extern "C"
}  // namespace fp4check::ptx::emulator
