// What is asked of a kernel, and what is seen of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/memory/placement.hpp"
#include "harness/memory/spread.hpp"
#include "harness/process/sanitizer.hpp"
#include "harness/process/trace.hpp"
#include "reference/problem.hpp"

namespace fp4check {

enum class Launch : std::uint8_t {
  kDefaultStream,  // The inputs are complete and the stream is null. Every CPU call is of this kind.
  kOwnStream,      // The inputs are complete; the stream is a non-blocking one.
  kLateInputs,     // Earlier work on that stream is still producing the inputs, and only that stream is awaited.
  kGraph,          // Captured over other values, then replayed.
  kReplay,         // The graph of an earlier such call in the case is replayed. If there was none, the same as kGraph.
  kOverlapped,     // Calls on other tensors are under way on a second stream.
};

constexpr bool is_graph(Launch launch) { return launch == Launch::kGraph || launch == Launch::kReplay; }

struct Call {
  Problem problem;
  Placement placement;
  Launch launch = Launch::kDefaultStream;
  std::optional<Spread> spread;  // Such a call has a plain placement, and its inputs are complete.

  const Shape& shape() const { return spread ? spread->shape : problem.shape; }
  friend bool operator==(const Call&, const Call&) = default;
};

// Calls made in order. Those with equal shapes and placements get the same addresses.
struct Case {
  std::vector<Call> calls;
  std::int64_t repeats = 1;  // A failure that comes and goes may need many runs of the sequence.
  friend bool operator==(const Case&, const Case&) = default;
};

// A byte in or near a tensor, counted from its base.
struct Spot {
  Role role = Role::kA;
  std::int64_t offset = 0;
};

enum class Ending : std::uint8_t { kReturned, kRefused, kReportedError, kCrashed, kHung, kGivenUp };

// A fault that the emulator stopped at.
struct Detection {
  std::string property, cause, text;
};

inline constexpr std::string_view kUnwrittenAllocationNote = "it reads an allocation that nothing wrote";
inline constexpr std::string_view kSwizzleNote = "a tensor copy wrote shared memory";

// What the emulator tells of a spread call.
struct SampleNote {
  bool is_partial = false;                // It left blocks out, so some outputs hold kUnjudgedByte.
  std::int64_t last_certain_output = -1;  // An index in the whole shape, of an output that it could have judged.
  bool knows_sms = false;                 // Its process has asked the device how many SMs there are.
};
inline constexpr std::uint8_t kUnjudgedByte = 0xA7;

// What the emulator tells of a call's shared memory.
struct SharedUse {
  std::int64_t bytes = 0;    // The most that it wanted for a block.
  bool knows_limit = false;  // Its process has asked the device how much there is.
  bool was_refused = false;
};

// What a kernel that tunes itself chose from, in the emulator.
struct Tuning {
  std::int64_t choices = 0;
  std::string chosen;
};

struct Observation {
  Ending ending = Ending::kReturned;
  std::string message;        // The signal, CUDA error or exception; or where the emulator handed out poison.
  std::string printed;        // The end of what the kernel printed, unless it returned normally.
  std::string traceback;      // Of a Python exception.
  std::optional<Spot> fault;  // Where a crash touched memory; the CPU alone tells.
  bool fault_is_write = false;
  std::optional<Spot> stray_write;  // The first changed byte that is no output.
  std::vector<OutputBits> outputs;  // In the order of Shape::index_of.
  std::optional<SanitizerReport> sanitizer;
  std::optional<Detection> detection;
  std::int64_t work = 0;  // Of the emulator: see harness/process/emulation.hpp.
  SampleNote sample;
  SharedUse shared;
  Tuning tuning;
  Trace trace;  // Empty unless it was asked for.
};

}  // namespace fp4check
