// A call's tensors in the emulator's memory, for as long as this lives. Nothing around them is mapped.
#pragma once

#include <vector>

#include "harness/worker/device.hpp"
#include "ptx/emulator/machine/global_memory.hpp"
#include "ptx/emulator/machine/sample.hpp"

namespace fp4check::worker {

namespace emulator = ptx::emulator;

class EmulatedTensors {
 public:
  EmulatedTensors(const Job& job, emulator::GlobalMemory& memory);
  EmulatedTensors(const EmulatedTensors&) = delete;
  EmulatedTensors& operator=(const EmulatedTensors&) = delete;
  ~EmulatedTensors() { remove(); }

  // Resets the outputs too. `writer` is the task that stands for the caller's launch that made the tokens, or 0.
  void place(bool decoy, std::uint64_t writer = 0);
  // Copies the outputs to the job's result.
  void collect() const;
  // The same for a spread call.
  SampleNote collect(const emulator::Sample& sample) const;

 private:
  void remove();
  void place_whole(Role role, const PlacedTensor& tensor);

  const Job& job_;
  emulator::GlobalMemory& memory_;
  std::vector<std::uint8_t> outputs_, gaps_, decoys_;  // The first two are laid out like the job's result.
  std::vector<Address> regions_;
  std::vector<emulator::LazyBytes> whole_tensors_;
};

}  // namespace fp4check::worker
