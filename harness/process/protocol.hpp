// What fp4check and its worker processes say to each other. Both sides come from one build.
//
// fp4check starts one launcher for a kernel. The launcher forks a worker on request and reports its death, so a crash
// costs a fork and not a new interpreter. Messages are small; the bytes of a call travel in shared memory.
#pragma once

#include <poll.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "fp4check/kernel.h"
#include "harness/memory/image.hpp"

namespace fp4check::protocol {

// The launcher starts with these open.
inline constexpr int kControlFd = 3;
inline constexpr int kSharedFd = 4;

// The shared memory starts with parts of a fixed size. Those of a call follow, and grow with the largest call so far.
inline constexpr std::size_t kMaxSegments =
    kMaxTensors * std::max(kMaxFarSlices, Spread::kMostRows) + Spread::kMostOutputs;
inline constexpr std::size_t kSegmentsAt = 0;
inline constexpr std::size_t kTraceAt = std::size_t{1} << 17;
inline constexpr std::size_t kTraceBytes = std::size_t{1} << 16;
inline constexpr std::size_t kReachedAt = kTraceAt + kTraceBytes;
inline constexpr std::size_t kReachedBytes = std::size_t{1} << 24;
inline constexpr std::size_t kResultAt = kReachedAt + kReachedBytes;
static_assert(kMaxSegments * sizeof(Segment) <= kTraceAt);

// The bytes that those parts have, in whole pages.
struct Room {
  std::size_t result = std::size_t{1} << 20;  // Enough for the seconds of any timed call.
  std::size_t image = std::size_t{1} << 20;

  std::size_t image_at() const { return kResultAt + result; }
  std::size_t end() const { return image_at() + image; }
  friend bool operator==(const Room&, const Room&) = default;
};

struct Unmap {
  std::size_t size;
  void operator()(std::uint8_t* memory) const;
};
using Mapping = std::unique_ptr<std::uint8_t, Unmap>;

// Throws CannotCheck.
[[nodiscard]] Mapping map_shared(int descriptor, std::size_t at, std::size_t size, bool is_writable);

struct LaunchRecord {
  std::array<char, 1024> symbol;
  LaunchSize size;
};

// Written as things happen, so that it outlives a crash. A count past its array says that the rest was dropped.
struct TraceBuffer {
  std::uint32_t launch_count, place_count, comparison_count;
  bool keeps_each_comparison;  // Otherwise only the first with each outcome at each place.
  std::array<LaunchRecord, 16> launches;
  std::array<std::uint32_t, 4096> places;
  std::array<Comparison, 1024> comparisons;
};
static_assert(sizeof(TraceBuffer) <= kTraceBytes);

struct TensorRequest {
  fp4check_tensor descriptor;  // Its data pointer is still null.
  std::int64_t size, alignment;
  Guard guard;
  std::uint32_t first_segment, segment_count;
  bool has_slack, is_given;  // The kernel gets a null pointer for one that is not given.
  std::int64_t readable_size;
  std::optional<std::uint8_t> background, decoy;
  std::int64_t dense_bytes;  // Without any padding: what a benchmark's yardstick reads.
};

enum class Command : std::uint8_t { kLoad, kUseCpu, kUseCuda, kCall, kDescribeReach, kTestDevice };

struct Request {
  Command command = Command::kCall;
  Shape shape;
  float alpha = 1;
  std::int64_t b_rows = 1;
  Launch launch = Launch::kDefaultStream;
  Poison shared_memory = Poison::kZero;
  bool new_addresses = false;
  bool traced = false;
  bool prepares = false, has_batch_axis = true, takes_tokens = true;  // As in a Convention.
  // If not 0, the call is then timed this many times. The result is one double for the kernel and one for each
  // read-only variant, run after run, and the reply's value is the number of variants.
  int timed_runs = 0;
  std::int64_t case_number = 0, tuning = 0;
  std::int64_t image_bytes = 0;
  Room room;
  std::int64_t most_work = 0;  // Of the emulator.
  bool is_spread = false, has_many_sms = false, clears_allocations = false, is_in_lockstep = false;
  std::uint32_t tensor_count = 0;
  std::array<TensorRequest, kMaxTensors> tensors{};
};

enum class Event : std::uint8_t {
  kStarted,    // value: the worker's process id.
  kNote,       // text: a piece of what the kernel says of itself; value: a Note.
  kBuilding,   // The kernel is compiling, which is no hang.
  kBuilt,      //
  kDone,       // value: the kernel's status. The answer to every request that works.
  kCannotRun,  // text: why. No fault of the kernel's arithmetic: a failed build, or no memory.
  kBadKernel,  // text: what the file lacks.
  kFaulted,    // text: the CUDA error. The worker is of no more use.
  kDetected,   // text: a line each for the property, the cause and the report of a fault that the emulator saw.
  kGivenUp,    // The call passed its most_work.
  kSignalled,  // spot: the address that a fatal signal names, if it is near a tensor.
  kExited,     // value: the wait status. Sent by the launcher.
};

enum class Note : std::uint8_t {
  kContract,
  kLowered,
  kTraceback,
  kLaunchesUnseen,
  kEmulated,
  kReach,
  kParameters,   // Of a Python function that names its tensors; see named_convention.
  kOtherOutput,  // The name of the type that it returned in place of c's.
  kStandIn,      // The name of a library function that the reference stood in for.
  kTuning,       // The number of configurations, a space, and the chosen one.
  kModules,      // How many Python modules its file imported.
};

struct Reply {
  Event event = Event::kDone;
  bool has_spot = false, spot_is_write = false;
  bool spent = false;        // The worker should not get another call.
  bool is_left_out = false;  // The call cannot be made here, though others can.
  std::int64_t value = 0, work = 0;
  SampleNote sample;
  SharedUse shared;
  Spot spot;
  std::array<char, 1000> text{};
};

// Whole messages on a packet socket. Both return false when the other side is gone.
bool send_message(int socket, const void* message, std::size_t size);
bool receive_message(int socket, void* message, std::size_t size);

// Waits until one of them is ready. It spins at first when cores are to spare, since waking up costs more than a small
// case. A negative time waits for ever.
bool await_any(std::span<pollfd> watched, double seconds);

bool send_descriptors(int socket, std::span<const int, 2> descriptors);
bool receive_descriptors(int socket, std::span<int, 2> descriptors);

}  // namespace fp4check::protocol
