// The ways in which emulation ends early.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "ptx/syntax/unsupported.hpp"

namespace fp4check::ptx::emulator {

// The launch would take too long.
struct GivenUp : std::exception {};

enum class FaultKind : std::uint8_t {
  kOutside,
  kStrayWrite,
  kMisaligned,
  kRace,  // On shared memory.
  kGlobalRace,
  kLaunchRace,
  kDeadlock,
  kWrongMask,
  kMisuse,
  kTrap
};

// The words of a race differ with the order in which it was met, so its kind alone is its cause.
inline std::string cause_of(FaultKind kind, std::string_view what) {
  switch (kind) {
    case FaultKind::kRace: return "a race";
    case FaultKind::kGlobalRace: return "a race on global memory";
    case FaultKind::kLaunchRace: return "a race between launches";
    default: return std::string(what);
  }
}

// The code did something that no GPU has to bear.
class Fault : public std::runtime_error {
 public:
  Fault(FaultKind kind, std::string cause, const std::string& message)
      : std::runtime_error(message), kind_(kind), cause_(std::move(cause)) {}

  FaultKind kind() const { return kind_; }
  // Free of lines, threads and addresses, so that it stays the same while the code around it is edited.
  const std::string& cause() const { return cause_; }

 private:
  FaultKind kind_;
  std::string cause_;
};

}  // namespace fp4check::ptx::emulator
