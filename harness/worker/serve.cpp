// A worker: places each call's tensors, calls the kernel and reports what happened.
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <exception>

#include "harness/protocol.hpp"
#include "harness/worker/device.hpp"
#include "harness/worker/guarded_memory.hpp"
#include "harness/worker/timer.hpp"
#include "harness/worker/tracing.hpp"
#include "harness/worker/worker.hpp"
#include "reference/errors.hpp"

namespace fp4check::worker {
namespace {

using protocol::Event;
using protocol::Reply;

// The signal handler and the C interface have no other way to these.
int reply_socket = -1;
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

void report_fault(int number, siginfo_t* info, [[maybe_unused]] void* context) {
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
}

std::uint8_t* map_shared(std::size_t at, std::size_t size, int protection) {
  void* memory =
      mmap(nullptr, size, protection, MAP_SHARED | MAP_NORESERVE, protocol::kSharedFd, static_cast<off_t>(at));
  if (memory == MAP_FAILED) throw CannotCheck(std::string("cannot map shared memory: ") + std::strerror(errno));
  return static_cast<std::uint8_t*>(memory);
}

Reply reply_for(int status) {
  if (status == kCannotRun) return with_text({.event = Event::kCannotRun}, explanation);
  if (status == kBadKernel) return with_text({.event = Event::kBadKernel}, explanation);
  return with_text({.event = Event::kDone, .value = status}, explanation);
}

class Caller {
 public:
  Caller(bool on_gpu, const Hooks& hooks)
      : on_gpu_(on_gpu),
        device_(on_gpu ? open_gpu() : open_host_device()),
        memory_(*device_),
        hooks_(hooks),
        // Read-only, so that a wild store cannot change what the inputs are compared with.
        request_memory_(map_shared(0, protocol::kResultAt, PROT_READ)),
        result_memory_(map_shared(protocol::kResultAt, protocol::kResultBytes, PROT_READ | PROT_WRITE)),
        trace_(reinterpret_cast<protocol::TraceBuffer*>(
            map_shared(protocol::kTraceAt, protocol::kTraceBytes, PROT_READ | PROT_WRITE))),
        reached_(map_shared(protocol::kReachedAt, protocol::kReachedBytes, PROT_READ | PROT_WRITE),
                 protocol::kReachedBytes) {}

  std::string describe_reach() const { return device_->describe_reach(reached_); }

  Reply call(const protocol::Request& request) {
    memory_.begin_call(request.new_addresses);
    std::array<fp4check_tensor, kMaxTensors> tensors{};
    std::vector<Piece> pieces;
    for (std::size_t i = 0; i < request.tensor_count; ++i) {
      const auto role = static_cast<Role>(i);
      const Address base = memory_.place(role, request.tensors[i], segments_of(request, role));
      placed[i] = {base, request.tensors[i].size};
      tensors[i] = request.tensors[i].descriptor;
      tensors[i].data = reinterpret_cast<void*>(base);
      for (const Segment& segment : segments_of(request, role)) {
        pieces.push_back({base + segment.offset, segment.position, segment.size, role == Role::kC});
      }
    }
    std::vector<PlacedTensor> placed_tensors;
    for (std::size_t i = 0; i < request.tensor_count; ++i) {
      const protocol::TensorRequest& tensor = request.tensors[i];
      placed_tensors.push_back(
          {tensors[i], tensor.size, std::span(pieces).subspan(tensor.first_segment, tensor.segment_count)});
    }
    const auto call_kernel = [&](void* stream) {
      const auto& [a, b, sfa, sfb, c, sfa_tiles, sfb_tiles] = tensors;
      const Shape& shape = request.shape;
      const fp4check_gemv_args args{sizeof args, shape.m, shape.k, shape.l, a, b, sfa, sfb, c, request.alpha, stream};
      const Extras extras{sfa_tiles, sfb_tiles, request.b_rows, request.case_number, on_gpu_, request.timed_runs > 0};
      open_trace = request.traced ? trace_ : nullptr;
      const int status = hooks_.gemv(&args, &extras);
      open_trace = nullptr;
      return status;
    };
    const std::span<const Segment> c = segments_of(request, Role::kC);
    const std::int64_t c_bytes = c.back().position + c.back().size - c.front().position;
    const JobResult result =
        device_->run({{request_memory_ + protocol::kImageAt, static_cast<std::size_t>(request.image_bytes)},
                      pieces,
                      c.front().position,
                      {result_memory_, static_cast<std::size_t>(c_bytes)},
                      request.launch,
                      request.shared_memory,
                      call_kernel,
                      request.shape,
                      placed_tensors,
                      reached_,
                      request.traced ? trace_ : nullptr,
                      request.most_work});
    if (request.timed_runs == 0 || !result.fault.empty()) return describe(result);
    const Shape& shape = request.shape;
    return time(request.timed_runs, [&] { call_kernel(nullptr); },
                {ReadRange{placed[index_of(Role::kA)].base, shape.outputs() * shape.row_bytes()},
                 ReadRange{placed[index_of(Role::kSfa)].base, shape.outputs() * shape.blocks()}});
  }

 private:
  std::span<const Segment> segments_of(const protocol::Request& request, Role role) const {
    const protocol::TensorRequest& tensor = request.tensors[index_of(role)];
    return {reinterpret_cast<const Segment*>(request_memory_ + protocol::kSegmentsAt) + tensor.first_segment,
            tensor.segment_count};
  }

  // Turn by turn, so that a drifting clock rate touches the kernel and the yardstick alike.
  Reply time(int runs, const std::function<void()>& kernel, const ReadRanges& ranges) {
    if (!timer_) timer_ = on_gpu_ ? make_cuda_timer() : make_host_timer();
    auto* seconds = reinterpret_cast<double*>(result_memory_);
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
    reply.has_spot = result.changed_input.has_value();
    reply.spot.offset = result.changed_input.value_or(0);  // A position in the image; fp4check knows whose.
    return reply;
  }

  bool on_gpu_;
  std::unique_ptr<Device> device_;
  GuardedMemory memory_;
  std::unique_ptr<Timer> timer_;
  Hooks hooks_;
  const std::uint8_t* request_memory_;
  std::uint8_t* result_memory_;
  protocol::TraceBuffer* trace_;
  std::span<std::uint8_t> reached_;
};

// A hunt goes on without them, and says so.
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
  while (protocol::await_message(socket, -1) && protocol::receive_message(socket, &request, sizeof request)) {
    explanation.clear();
    try {
      switch (request.command) {
        case protocol::Command::kLoad: send(reply_for(hooks.load())); break;
        case protocol::Command::kCall: send(caller->call(request)); break;
        case protocol::Command::kDescribeReach:
          fp4check_worker_note(static_cast<int>(protocol::Note::kReach), caller->describe_reach().c_str());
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
