// A worker: places each call's tensors, calls the kernel and reports what happened.
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <numeric>

#include "base/errors.hpp"
#include "base/machine.hpp"
#include "harness/process/protocol.hpp"
#include "harness/worker/device.hpp"
#include "harness/worker/guarded_memory.hpp"
#include "harness/worker/timer.hpp"
#include "harness/worker/tracing.hpp"
#include "harness/worker/worker.hpp"

namespace fp4check::worker {
namespace {

using protocol::Event;
using protocol::Reply;

// These are global because the signal handler and the C interface need them.
int reply_socket = -1;
pid_t worker_process = 0;
bool memory_is_limited = false;
std::string explanation;
std::atomic<protocol::TraceBuffer*> open_trace = nullptr;
std::unique_ptr<Device> (*open_gpu)() = open_cuda_device;
struct Placed {
  Address base = 0;
  std::int64_t size = 0;
};
std::array<Placed, kMaxTensors> placed;

void send(const Reply& reply) { protocol::send_message(reply_socket, &reply, sizeof reply); }

Reply with_text(Reply reply, std::string_view text) {
  text.copy(reply.text.data(), reply.text.size() - 1);
  return reply;
}

// A kernel that fails just after a ulimit denied it memory has not been shown to be faulty.
void end_if_denied_memory() {
  if (!memory_is_limited || errno != ENOMEM || getpid() != worker_process) return;
  send(with_text({.event = Event::kCannotRun, .spent = true}, "the system denied it memory"));
  _exit(0);
}

void report_abort(int number) {
  end_if_denied_memory();
  raise(number);
}

void report_fault(int number, siginfo_t* info, [[maybe_unused]] void* context) {
  end_if_denied_memory();
  Reply reply{.event = Event::kSignalled};
  std::int64_t least_distance = std::int64_t{1} << 32;
  for (std::size_t i = 0; i < placed.size() && placed[i].base != 0; ++i) {
    const auto offset = static_cast<std::int64_t>(reinterpret_cast<Address>(info->si_addr) - placed[i].base);
    const std::int64_t distance = offset < 0 ? -offset : std::max<std::int64_t>(0, offset - placed[i].size);
    if (distance >= least_distance) continue;
    least_distance = distance;
    reply.has_spot = true;
    reply.spot = {static_cast<Role>(i), offset};
  }
#ifdef __x86_64__
  reply.spot_is_write = (static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & 2) != 0;
#endif
  send(reply);
  raise(number);
}

void watch_for_faults() {
  static std::array<char, 1 << 16> stack;  // The kernel may have overflowed its own.
  const stack_t alternate{.ss_sp = stack.data(), .ss_size = stack.size()};
  sigaltstack(&alternate, nullptr);
  struct sigaction action{};
  action.sa_sigaction = report_fault;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
  sigaction(SIGSEGV, &action, nullptr);
  sigaction(SIGBUS, &action, nullptr);
  action.sa_handler = report_abort;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGABRT, &action, nullptr);
  std::atexit(end_if_denied_memory);
  worker_process = getpid();
  memory_is_limited = !memory_limits().empty();
}

Reply reply_for(int status) {
  if (status == kCannotRun) return with_text({.event = Event::kCannotRun}, explanation);
  if (status == kLeftOut) return {.event = Event::kDone, .is_left_out = true};
  if (status == kBadKernel) return with_text({.event = Event::kBadKernel}, explanation);
  return with_text({.event = Event::kDone, .value = status}, explanation);
}

// The tensors of a call at their addresses.
struct Placing {
  std::array<fp4check_tensor, kMaxTensors> given{};
  std::vector<Piece> pieces;
  std::vector<PlacedTensor> tensors;

  fp4check_gemv_args arguments(const protocol::Request& request, void* stream) const {
    const auto& [a, b, sfa, sfb, c, alpha, sfa_tiles, sfb_tiles] = given;
    const auto& [m, k, l, n] = request.shape;
    return {sizeof(fp4check_gemv_args),           m, k, l, a, b, sfa, sfb, c, request.alpha, stream, n,
            static_cast<const float*>(alpha.data)};
  }
};

template <typename... Fields>
void append_bytes(std::string& text, const Fields&... fields) {
  (text.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
}

class Caller {
 public:
  Caller(bool on_gpu, const Hooks& hooks)
      : on_gpu_(on_gpu),
        device_(on_gpu ? open_gpu() : open_host_device()),
        memory_(*device_),
        hooks_(hooks),
        segments_(protocol::map_shared(protocol::kSharedFd, protocol::kSegmentsAt, protocol::kTraceAt, false)),
        trace_(protocol::map_shared(protocol::kSharedFd, protocol::kTraceAt, protocol::kTraceBytes, true)),
        reached_(protocol::map_shared(protocol::kSharedFd, protocol::kReachedAt, protocol::kReachedBytes, true)) {}

  std::string describe_reach() const { return device_->describe_reach({reached_.get(), protocol::kReachedBytes}); }

  // Sends some bytes to the device and back, as in a call on a kernel that does nothing.
  void test_device() {
    if (test_page_ == 0) {
      const Address page = device_->reserve(device_->page_size());
      device_->map(page, device_->page_size());
      test_page_ = page;
    }
    std::array<std::uint8_t, 256> sent{};
    std::array<std::uint8_t, 256> received{};
    std::iota(sent.begin(), sent.end(), ++tests_);
    const std::array pieces{Piece{test_page_, 0, std::ssize(sent), true}};
    const JobResult result = device_->run(
        {.image = sent, .pieces = pieces, .result = received, .call = [](void* /*stream*/) { return FP4CHECK_OK; }});
    if (!result.fault.empty()) throw CannotCheck(result.fault);
    if (result.status != FP4CHECK_OK || received != sent)
      throw CannotCheck("bytes that were copied to it did not come back");
  }

  Reply call(const protocol::Request& request) {
    map_room(request.room);
    protocol::TraceBuffer* trace = request.traced ? reinterpret_cast<protocol::TraceBuffer*>(trace_.get()) : nullptr;
    memory_.begin_call(request.new_addresses);
    const Placing twin_placing = request.launch == Launch::kOverlapped ? place(request, kMaxTensors) : Placing();
    const Placing placing = place(request, 0);

    Extras extras{{},
                  {},
                  request.b_rows,
                  request.case_number,
                  on_gpu_,
                  request.timed_runs > 0,
                  request.has_batch_axis,
                  request.takes_tokens,
                  request.is_spread,
                  false,
                  request.tuning};
    const auto call_on = [&](const Placing& own, void* stream) {
      const fp4check_gemv_args args = own.arguments(request, stream);
      extras.sfa_tiles = own.given[index_of(Role::kSfaTiles)];
      extras.sfb_tiles = own.given[index_of(Role::kSfbTiles)];
      open_trace = extras.prepares ? nullptr : trace;
      errno = 0;
      const int status = hooks_.gemv(&args, &extras);
      if (status != FP4CHECK_OK) end_if_denied_memory();
      open_trace = nullptr;
      return status;
    };
    const std::span<const Segment> c = segments_of(request, Role::kC);
    const std::int64_t c_bytes = c.back().position + c.back().size - c.front().position;
    const auto job_for = [&](const Placing& own) {
      return Job{.image = {image_.get(), static_cast<std::size_t>(request.image_bytes)},
                 .pieces = own.pieces,
                 .result_position = c.front().position,
                 .result = {result_.get(), static_cast<std::size_t>(c_bytes)},
                 .shared_memory = request.shared_memory,
                 .call = [&](void* stream) { return call_on(own, stream); },
                 .case_number = request.case_number,
                 .shape = request.shape,
                 .tensors = own.tensors,
                 .reached = {reached_.get(), protocol::kReachedBytes},
                 .trace = trace,
                 .most_work = request.most_work,
                 .is_spread = request.is_spread,
                 .has_many_sms = request.has_many_sms,
                 .clears_allocations = request.clears_allocations,
                 .is_in_lockstep = request.is_in_lockstep};
    };
    Job job = job_for(placing);
    // A job of its own, so that it sees the real weight and may wait for the device, whatever the launch is.
    if (std::string weight = request.prepares ? identify_weight(request, placing.tensors) : ""; weight != prepared_) {
      prepared_.clear();
      extras.prepares = true;
      const JobResult result = device_->run(job);
      if (result.status != FP4CHECK_OK || !result.fault.empty() || result.changed_input) return describe(result);
      extras.prepares = false;
      prepared_ = std::move(weight);
    }
    job.launch = request.launch;
    const Job twin = job_for(twin_placing);
    if (job.launch == Launch::kOverlapped) job.twin = &twin;
    if (is_graph(job.launch)) append_bytes(job.arguments, request.shape, request.alpha, placing.given);
    const JobResult result = device_->run(job);
    if (request.timed_runs == 0 || !result.fault.empty()) return describe(result);
    return time(request.timed_runs, [&] { job.call(nullptr); },
                {ReadRange{placed[index_of(Role::kA)].base, request.tensors[index_of(Role::kA)].dense_bytes},
                 ReadRange{placed[index_of(Role::kSfa)].base, request.tensors[index_of(Role::kSfa)].dense_bytes}});
  }

 private:
  Placing place(const protocol::Request& request, std::size_t first_slot) {
    Placing placing;
    for (std::size_t i = 0; i < request.tensor_count; ++i) {
      const auto role = static_cast<Role>(i);
      const Address base = memory_.place(first_slot + i, request.tensors[i], segments_of(request, role));
      placed[i] = {base, request.tensors[i].size};
      placing.given[i] = request.tensors[i].descriptor;
      placing.given[i].data = reinterpret_cast<void*>(base);
      const std::optional<std::uint8_t>& decoy = request.tensors[i].decoy;
      for (const Segment& segment : segments_of(request, role)) {
        placing.pieces.push_back({base + segment.offset, segment.position, segment.size, role == Role::kC,
                                  decoy.has_value(), decoy.value_or(0)});
      }
    }
    for (std::size_t i = 0; i < request.tensor_count; ++i) {
      const protocol::TensorRequest& tensor = request.tensors[i];
      placing.tensors.push_back({placing.given[i], tensor.size,
                                 std::span(placing.pieces).subspan(tensor.first_segment, tensor.segment_count),
                                 tensor.has_slack, tensor.readable_size, tensor.background});
      if (!tensor.is_given) placing.given[i].data = nullptr;
    }
    return placing;
  }

  // All that preparing a weight may depend on. Calls of one case share a prepared weight for as long as this stays.
  std::string identify_weight(const protocol::Request& request, std::span<const PlacedTensor> tensors) const {
    std::string identity;
    append_bytes(identity, request.case_number, request.shape.m, request.shape.k, request.shape.l, request.alpha,
                 tensors[index_of(Role::kB)].descriptor.type);
    for (const Role role : {Role::kA, Role::kSfa}) {
      append_bytes(identity, tensors[index_of(role)].descriptor);
      for (const Piece& piece : tensors[index_of(role)].pieces)
        identity.append(reinterpret_cast<const char*>(image_.get()) + piece.position, piece.size);
    }
    return identity;
  }

  void map_room(const protocol::Room& room) {
    if (room == room_) return;
    room_.reset();
    image_.reset();
    // Read-only, so that a wild store cannot change what the inputs are compared with.
    image_ = protocol::map_shared(protocol::kSharedFd, room.image_at(), room.image, false);
    result_ = protocol::map_shared(protocol::kSharedFd, protocol::kResultAt, room.result, true);
    room_ = room;
  }

  std::span<const Segment> segments_of(const protocol::Request& request, Role role) const {
    const protocol::TensorRequest& tensor = request.tensors[index_of(role)];
    return {reinterpret_cast<const Segment*>(segments_.get()) + tensor.first_segment, tensor.segment_count};
  }

  // The kernel and the plain reads alternate, so that a drifting clock rate affects both alike.
  Reply time(int runs, const std::function<void()>& kernel, const ReadRanges& ranges) {
    if (!timer_) timer_ = on_gpu_ ? make_cuda_timer() : make_host_timer();
    auto* seconds = reinterpret_cast<double*>(result_.get());
    for (int run = 0; run < runs; ++run) {
      *seconds++ = timer_->cold_seconds(kernel);
      for (int variant = 0; variant < timer_->read_variants(); ++variant) {
        *seconds++ = timer_->cold_seconds([&] { timer_->read(variant, ranges); });
      }
    }
    return {.value = timer_->read_variants()};
  }

  static Reply describe(const JobResult& result) {
    if (!result.fault.empty()) return with_text({.event = Event::kFaulted}, result.fault);
    if (!result.launch_error.empty()) {
      // A failed capture leaves runtimes in states that would spoil later calls.
      return with_text({.spent = true, .value = FP4CHECK_ERROR}, "graph capture failed: " + result.launch_error);
    }
    if (explanation.empty()) explanation = result.hint;
    Reply reply = reply_for(result.status);
    reply.work = result.work;
    reply.sample = result.sample;
    reply.shared = result.shared;
    reply.spent = result.is_spent;
    reply.has_spot = result.changed_input.has_value();
    reply.spot.offset = result.changed_input.value_or(0);  // A position in the image; fp4check knows whose.
    return reply;
  }

  bool on_gpu_;
  std::unique_ptr<Device> device_;
  GuardedMemory memory_;
  std::unique_ptr<Timer> timer_;
  Hooks hooks_;
  protocol::Mapping segments_, trace_, reached_, result_, image_;
  std::optional<protocol::Room> room_;
  std::string prepared_;  // The identity of the weight that the kernel has prepared.
  Address test_page_ = 0;
  std::uint8_t tests_ = 0;
};

// If launches cannot be watched, a hunt goes on without them and says so.
void try_to_watch_launches() {
  try {
    watch_launches();
  } catch (const CannotCheck& error) {
    fp4check_worker_note(static_cast<int>(protocol::Note::kLaunchesUnseen), error.what());
  }
}

}  // namespace

void serve(int socket, const Hooks& hooks) {
  reply_socket = socket;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // What a kernel prints before it crashes is worth having.
  watch_for_faults();
  std::optional<Caller> caller;
  protocol::Request request;
  pollfd watched{socket, POLLIN, 0};
  while (protocol::await_any({&watched, 1}, -1) && protocol::receive_message(socket, &request, sizeof request)) {
    explanation.clear();
    try {
      switch (request.command) {
        case protocol::Command::kLoad: send(reply_for(hooks.load())); break;
        case protocol::Command::kCall: send(caller->call(request)); break;
        case protocol::Command::kDescribeReach:
          fp4check_worker_note(static_cast<int>(protocol::Note::kReach), caller->describe_reach().c_str());
          send({});
          break;
        case protocol::Command::kTestDevice:
          caller->test_device();
          send({});
          break;
        case protocol::Command::kUseCpu:
        case protocol::Command::kUseCuda:
          caller.emplace(request.command == protocol::Command::kUseCuda, hooks);
          if (request.traced && request.command == protocol::Command::kUseCuda) try_to_watch_launches();
          send({});
          break;
      }
    } catch (const CannotCheck& error) {
      send(with_text({.event = Event::kCannotRun}, error.what()));
    } catch (const std::bad_alloc&) {
      send(with_text({.event = Event::kCannotRun, .spent = true}, "its worker ran out of memory"));
    }
  }
}

}  // namespace fp4check::worker

using fp4check::protocol::Event;
using fp4check::protocol::Reply;

void fp4check_worker_main(const fp4check::worker::Hooks* hooks) {
  fp4check::worker::serve(fp4check::worker::run_launcher(*hooks), *hooks);
  _exit(0);
}

void fp4check_worker_explain(const char* text) { fp4check::worker::explanation = text; }

void fp4check_worker_note(int note, const char* text) {
  constexpr std::size_t kPiece = sizeof(Reply::text) - 1;
  const std::string_view whole = text;
  for (std::size_t at = 0; at == 0 || at < whole.size(); at += kPiece) {
    fp4check::worker::send(
        fp4check::worker::with_text({.event = Event::kNote, .value = note}, whole.substr(at, kPiece)));
  }
}

void fp4check_worker_building(int started) {
  fp4check::worker::send({.event = started != 0 ? Event::kBuilding : Event::kBuilt});
}

void fp4check_worker_replace_gpu(std::unique_ptr<fp4check::worker::Device> (*open)()) {
  fp4check::worker::open_gpu = open;
}

void fp4check_worker_end(int event, const char* text) {
  std::fflush(stdout);
  fp4check::worker::send(fp4check::worker::with_text({.event = static_cast<Event>(event), .spent = true}, text));
  _exit(0);
}

void* fp4check_worker_trace() { return fp4check::worker::open_trace; }

void fp4check_worker_end_trace() { fp4check::worker::open_trace = nullptr; }
