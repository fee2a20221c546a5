// The state behind the stand-in for the CUDA runtime. A program that links the stand-in exports its functions, so that
// a library built with `-cudart none` finds them.
#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/machine/grid.hpp"
#include "ptx/emulator/runtime/programs.hpp"
#include "ptx/emulator/runtime/streams.hpp"

namespace fp4check::ptx::emulator {

// Tells the owner of the runtime about launches and their faults, since the kernel's host code may ignore a status.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void on_launch(const Launch& launch) = 0;
  virtual void on_end(const Kernel& kernel, const Footprint& footprint) = 0;
  // These end the process, since a kernel that stops halfway may leave its variables in any state.
  virtual void on_fault(const Fault& fault) = 0;
  virtual void on_unsupported(const Unsupported& error) = 0;
  virtual void on_giving_up() = 0;
};

struct Runtime {
  GlobalMemory memory;
  Programs programs{memory};
  Streams streams;
  Conditions conditions;
  Observer* observer = nullptr;

  std::string unsupported;  // What was met before there was an observer.
  std::string first_error;  // Why a function of the runtime failed. The owner clears it.

  U64 most_shared_bytes = 0;  // That host code has wanted for a block. The owner clears it.
  bool has_told_shared_limit = false;
  std::recursive_mutex mutex;

  Chip chip() const {
    Chip limits = chip_of(programs.architecture);
    limits.architecture = programs.architecture;
    return limits;
  }
};

[[nodiscard]] Runtime& the_runtime();

}  // namespace fp4check::ptx::emulator
