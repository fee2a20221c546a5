// Makes calls as cuda_device.cpp does, on the emulator's streams.
#include "harness/worker/emulated_device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include <ranges>
#include "base/errors.hpp"
#include "base/machine.hpp"
#include "harness/worker/device.hpp"
#include "harness/worker/emulated_tensors.hpp"
#include "harness/worker/tracing.hpp"
#include "ptx/emulator/runtime/runtime.hpp"
#include "ptx/emulator/unreached.hpp"

namespace fp4check::worker {
namespace {

using emulator::Fault;
using emulator::FaultKind;
using emulator::Kernel;

std::string refusal_of(std::string_view what) { return fmt::format("the emulator cannot run {}", what); }
[[noreturn]] void refuse(std::string_view what) { throw CannotCheck(refusal_of(what)); }

const char* property_of(FaultKind kind) {
  switch (kind) {
    case FaultKind::kOutside:
    case FaultKind::kStrayWrite: return "memory";
    case FaultKind::kMisaligned: return "placement";
    case FaultKind::kRace:
    case FaultKind::kGlobalRace: return "state";
    case FaultKind::kLaunchRace: return "stream";
    case FaultKind::kDeadlock: return "hang";
    default: return "crash";
  }
}

// Equal calls run in the same order, so that a saved case replays. Padding and poison have no part in it.
std::uint64_t seed_of(const Job& job) {
  std::uint64_t seed = 0;
  const auto mix = [&seed](std::uint64_t number) { seed = (seed ^ seed >> 29 ^ number) * 0x9E3779B97F4A7C15; };
  for (const std::int64_t size : {job.shape.m, job.shape.k, job.shape.l}) mix(size);
  for (const Role role : kScaleRoles) {
    const PlacedTensor& tensor = job.tensors[index_of(role)];
    mix(job.image[tensor.pieces[0].position + (tensor.base() - tensor.pieces[0].address)]);
  }
  return seed >> 32;
}

std::string text_of(const emulator::Doubt& doubt) {
  const auto swizzle = [](std::uint32_t width) {
    return width == 16 ? "with no swizzle" : fmt::format("with a swizzle of {} bytes", width);
  };
  switch (doubt.kind) {
    case emulator::Doubt::kUnwrittenShared: return "it reads shared memory that nothing wrote";
    case emulator::Doubt::kUnwrittenTensorMemory: return "it reads tensor memory that nothing wrote";
    case emulator::Doubt::kUnwrittenGlobal: return std::string(kUnwrittenAllocationNote);
    case emulator::Doubt::kAbsentLane: return "a shuffle reads a lane that has ended or is not in its mask";
    case emulator::Doubt::kOtherSwizzle: break;
  }
  return fmt::format("{} {}, and a descriptor reads it {}", kSwizzleNote, swizzle(doubt.copied_width),
                     swizzle(doubt.described_width));
}

std::string hint_for(std::string_view what, const std::set<std::string>& lines) {
  constexpr std::size_t kMostLines = 4;
  const auto end = std::next(lines.begin(), static_cast<std::ptrdiff_t>(std::min(lines.size(), kMostLines)));
  return fmt::format("{} at {}{}", what, fmt::join(lines.begin(), end, " or "),
                     end == lines.end() ? "" : " or elsewhere");
}

class EmulatedDevice final : public Device, emulator::Observer {
 public:
  EmulatedDevice() {
    runtime_.conditions.cores = usable_cores();
    runtime_.observer = this;
  }

  // Decodes all of a library's PTX, so that its reach can be told.
  void take_stock() {
    std::string target;
    for (const emulator::Module* module : runtime_.programs.modules()) {
      target = module->target();
      for (const Kernel& kernel : module->kernels()) first_block_of(kernel);
    }
    if (!runtime_.unsupported.empty()) refuse(runtime_.unsupported);
    if (target.empty())
      refuse("a library that brings it no PTX; give the .cu file, or build with -cudart none --no-compress");
    if (block_count_ > protocol::kReachedBytes) refuse("so many kernels in one library");
    fp4check_worker_note(static_cast<int>(protocol::Note::kEmulated), target.c_str());
  }

  std::int64_t page_size() const override { return 2 << 20; }
  Address reserve(std::int64_t size) override { return std::exchange(next_address_, next_address_ + 2 * size); }
  // Only the bytes of a call's tensors are ever there.
  void map(Address /*address*/, std::int64_t /*size*/) override {}
  void unmap(Address /*address*/, std::int64_t /*size*/) override {}
  void fill(Address /*address*/, std::int64_t /*size*/, std::uint8_t /*byte*/) override {}

  JobResult run(const Job& job) override {
    job_ = &job;
    runtime_.conditions.seed = seed_of(job);
    runtime_.conditions.poison = shared_word(job.shared_memory);
    // A single thread that does the whole problem, and badly, stays below this.
    runtime_.conditions.most_work_of_a_block = 50'000'000 + 1000 * job.shape.terms() + 10'000 * job.shape.outputs();
    runtime_.conditions.most_work = job.most_work;
    runtime_.conditions.clears_allocations = job.clears_allocations;
    runtime_.conditions.is_in_lockstep = job.is_in_lockstep;
    if (job.has_many_sms) runtime_.conditions.reported_multiprocessors = emulator::kManyMultiprocessors;
    emulator::Sample sample(job.most_work);
    runtime_.conditions.sample = job.is_spread ? &sample : nullptr;
    runtime_.most_shared_bytes = work_ = 0;
    if (std::exchange(case_number_, job.case_number) != job.case_number) {
      for (const auto& [arguments, graph] : std::exchange(graphs_, {})) destroy(graph);
    }
    runtime_.first_error.clear();
    doubts_.clear();
    EmulatedTensors tensors(job, runtime_.memory);
    JobResult result;
    try {
      launch(job, tensors, result);
      finish_all();
    } catch (const Fault& fault) {
      on_fault(fault);
    } catch (const ptx::Unsupported& error) {
      on_unsupported(error);
    }
    result.hint = hint(result.status);
    // Counters and workspaces that the blocks which were left out would have reset are not fit for another call.
    result.is_spent =
        sample.is_partial() && runtime_.memory.has_allocation_with([&sample](const emulator::Record& record) {
          return sample.may_be_spoilt(record.writer);
        });
    result.sample.knows_sms = runtime_.conditions.has_told_multiprocessors;
    result.work = static_cast<std::int64_t>(work_);
    result.shared = {static_cast<std::int64_t>(runtime_.most_shared_bytes), runtime_.has_told_shared_limit,
                     runtime_.most_shared_bytes > runtime_.chip().shared_bytes_per_block()};
    runtime_.conditions = {.cores = runtime_.conditions.cores,
                           .has_told_multiprocessors = runtime_.conditions.has_told_multiprocessors};
    job_ = nullptr;
    return result;
  }

  std::string describe_reach(std::span<const std::uint8_t> reached) const override {
    std::vector<emulator::KernelReach> kernels;
    kernels.reserve(first_blocks_.size());
    for (const auto& [kernel, first] : first_blocks_)
      kernels.push_back({kernel, reached.subspan(first, kernel->block_starts.size())});
    return fmt::format("{} {}\n{}", std::ranges::count(reached.first(block_count_), 1), block_count_,
                       fmt::join(emulator::unreached_lines(kernels), "\n"));
  }

 private:
  std::size_t first_block_of(const Kernel& kernel) {
    const auto [first, is_new] = first_blocks_.emplace(&kernel, block_count_);
    if (is_new) block_count_ += kernel.block_starts.size();
    return first->second;
  }

  void finish_all() { runtime_.streams.finish_all(runtime_.conditions.seed / 8 % 2 == 1); }

  void launch(const Job& job, EmulatedTensors& tensors, JobResult& result) {
    if (job.launch == Launch::kReplay && graphs_.contains(job.arguments)) {
      replay(graphs_.at(job.arguments), tensors);
      return tensors.collect();
    }
    const bool plain = job.launch == Launch::kDefaultStream || job.launch == Launch::kOwnStream;
    tensors.place(!plain);
    result.status = job.call(job.launch == Launch::kDefaultStream ? nullptr : &stream_);
    // Warm-up calls overlap too, since set-up on first use has to be ordered with every stream.
    if (job.launch == Launch::kOverlapped && result.status == FP4CHECK_OK) call_beside_twin(job, tensors, result);
    finish_all();
    if (job.is_spread) {
      result.sample = tensors.collect(*runtime_.conditions.sample);
      return;
    }
    if (result.status == FP4CHECK_OK) {
      if (is_graph(job.launch)) capture_and_replay(job, tensors, result);
      if (job.launch == Launch::kLateInputs) call_before_inputs(job, tensors, result);
    }
    tensors.collect();
  }

  void call_before_inputs(const Job& job, EmulatedTensors& tensors, JobResult& result) {
    emulator::Streams& streams = runtime_.streams;
    const emulator::TaskRef inputs =
        streams.submit(stream_, {[&tensors](const emulator::Moment& moment) { tensors.place(false, moment.task); },
                                 {emulator::TaskRole::Kind::kCallersLaunch}});
    result.status = job.call(&stream_);
    streams.finish_all_that_can_pass(inputs);
    streams.finish(stream_.end.task);
  }

  void call_beside_twin(const Job& job, EmulatedTensors& tensors, JobResult& result) {
    EmulatedTensors twins(*job.twin, runtime_.memory);
    twins.place(true);
    job.twin->call(&second_stream_);
    finish_all();
    tensors.place(false);
    result.status = job.call(&stream_);
    job.twin->call(&second_stream_);
    runtime_.conditions.meanwhile = [this] { runtime_.streams.run_others_meanwhile(); };
    finish_all();
  }

  void capture_and_replay(const Job& job, EmulatedTensors& tensors, JobResult& result) {
    runtime_.streams.begin_capture(stream_);
    result.status = job.call(&stream_);
    emulator::Capture graph = runtime_.streams.end_capture();
    finish_all();
    if (graph.failure != nullptr) {
      result.launch_error = graph.failure;
      return;
    }
    replay(graph, tensors);
    destroy(std::exchange(graphs_[job.arguments], std::move(graph)));
  }

  void replay(const emulator::Capture& graph, EmulatedTensors& tensors) {
    for (const bool decoy : {true, false}) {
      tensors.place(decoy);
      runtime_.streams.submit(graph);
      finish_all();
    }
  }

  static void destroy(const emulator::Capture& graph) {
    for (const auto& clean_up : graph.clean_ups) clean_up();
  }

  std::string hint(int status) const {
    if (status == FP4CHECK_ERROR && !runtime_.first_error.empty())
      return "it returned FP4CHECK_ERROR, and " + runtime_.first_error;
    std::vector<std::string> hints;
    for (const auto& [what, lines] : doubts_ | std::views::reverse) hints.push_back(hint_for(what, lines));
    return status == FP4CHECK_OK ? fmt::format("{}", fmt::join(hints, ", or ")) : "";
  }

  void on_launch(const emulator::Launch& launch) override {
    protocol::LaunchRecord record{
        .size = {launch.grid, launch.block, launch.kernel->static_shared_bytes + launch.dynamic_shared_bytes}};
    launch.kernel->name.copy(record.symbol.data(), record.symbol.size() - 1);
    add_to_trace(&protocol::TraceBuffer::launch_count, &protocol::TraceBuffer::launches, record);
  }

  void on_end(const Kernel& kernel, const emulator::Footprint& footprint) override {
    constexpr std::uint32_t kDevicePlaces = 1U << 31;  // Apart from those of host code.
    work_ += footprint.work;
    runtime_.conditions.most_work -= std::min(runtime_.conditions.most_work, footprint.work);
    const std::size_t first = first_block_of(kernel);
    for (std::size_t block = 0;
         job_ != nullptr && block_count_ <= protocol::kReachedBytes && block < footprint.reached.size(); ++block) {
      if (footprint.reached[block] == 0) continue;
      job_->reached[first + block] = 1;
      add_to_trace(job_->trace, &protocol::TraceBuffer::place_count, &protocol::TraceBuffer::places,
                   kDevicePlaces | static_cast<std::uint32_t>(first + block) << 2);
    }
    for (const emulator::Doubt& doubt : footprint.doubts)
      doubts_[text_of(doubt)].insert(kernel.sources->describe(doubt.place));
  }

  void on_fault(const Fault& fault) override {
    // What a counter or an index happened to hold may be all that there is to a hang or a stray access.
    const auto unwritten = doubts_.find(std::string(kUnwrittenAllocationNote));
    const bool may_follow =
        unwritten != doubts_.end() && fault.kind() != FaultKind::kGlobalRace && fault.kind() != FaultKind::kLaunchRace;
    const std::string before = may_follow ? "; before that, " + hint_for(unwritten->first, unwritten->second) : "";
    fp4check_worker_end(
        static_cast<int>(protocol::Event::kDetected),
        fmt::format("{}\n{}\n{}{}", property_of(fault.kind()), fault.cause(), fault.what(), before).c_str());
  }

  void on_unsupported(const ptx::Unsupported& error) override {
    fp4check_worker_end(static_cast<int>(protocol::Event::kCannotRun), refusal_of(error.what()).c_str());
  }

  void on_giving_up() override { fp4check_worker_end(static_cast<int>(protocol::Event::kGivenUp), ""); }

  emulator::Runtime& runtime_ = emulator::the_runtime();
  emulator::Stream& stream_ = runtime_.streams.create(false);
  emulator::Stream& second_stream_ = runtime_.streams.create(false);
  std::int64_t case_number_ = 0;
  std::map<std::string, emulator::Capture> graphs_;
  std::uint64_t work_ = 0;  // Of this call.
  Address next_address_ = Address{0x10} << 40;
  std::map<const Kernel*, std::size_t> first_blocks_;  // Basic blocks are numbered through all kernels.
  std::size_t block_count_ = 0;
  const Job* job_ = nullptr;
  std::map<std::string, std::set<std::string>> doubts_;  // The source lines of each.
};

std::unique_ptr<EmulatedDevice> early_device;

std::unique_ptr<Device> open_emulated_device() {
  if (early_device) return std::move(early_device);
  try {
    auto device = std::make_unique<EmulatedDevice>();
    device->take_stock();
    return device;
  } catch (const ptx::Unsupported& error) {
    refuse(error.what());
  }
}

}  // namespace
}  // namespace fp4check::worker

void fp4check_emulate(int architecture) {
  fp4check::ptx::emulator::the_runtime().programs.architecture = architecture;
  fp4check_worker_replace_gpu(fp4check::worker::open_emulated_device);
}

void fp4check_emulate_early() { fp4check::worker::early_device = std::make_unique<fp4check::worker::EmulatedDevice>(); }
