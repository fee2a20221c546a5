#include "harness/process/runner.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <cstring>
#include <sstream>
#include <thread>

#include "base/errors.hpp"
#include "base/machine.hpp"
#include "base/text.hpp"

namespace fp4check {
namespace {

using protocol::Event;
using protocol::Reply;

constexpr double kSetUpSeconds = 600;
constexpr double kBuildSeconds = 3600;
constexpr std::size_t kReportedPrintBytes = 600;

std::string describe_exit(int status) {
  if (WIFEXITED(status)) return fmt::format("the process exited with status {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return fmt::format("{} (SIG{})", strsignal(WTERMSIG(status)), name == nullptr ? "?" : name);
}

std::string_view tail_of(std::string_view text, std::size_t most) {
  return text.substr(text.size() - std::min(text.size(), most));
}

Spot spot_at(const Image& image, std::int64_t position) {
  const auto holds = [position](const TensorImage& tensor) { return position < tensor.end(); };
  const auto tensor = std::ranges::find_if(image.tensors.begin(), image.tensors.end() - 1, holds);
  return {tensor->role, tensor->offset_at(position)};
}

void read_status(const Reply& reply, Observation& observation) {
  observation.message = printable(reply.text.data());
  if (reply.value == FP4CHECK_OK) return;
  observation.ending = reply.value == FP4CHECK_REFUSED ? Ending::kRefused : Ending::kReportedError;
  if (observation.ending == Ending::kReportedError && observation.message.empty()) {
    observation.message = reply.value == FP4CHECK_ERROR
                              ? "it returned FP4CHECK_ERROR"
                              : fmt::format("it returned {}, which is no fp4check_status", reply.value);
  }
}

void read_detection(const Reply& reply, Observation& observation) {
  Detection& detection = observation.detection.emplace();
  std::istringstream lines(printable(reply.text.data()));
  for (std::string* field : {&detection.property, &detection.cause, &detection.text}) std::getline(lines, *field);
  observation.message = detection.text;
  observation.ending = detection.property == "hang" ? Ending::kHung : Ending::kCrashed;
}

std::vector<std::string> launcher_command(const KernelSource& source, const RunnerOptions& options) {
  std::vector<std::string> words;
  if (options.sanitizer) words = sanitizer_command(*options.sanitizer);
  words.insert(words.end(), source.command.begin(), source.command.end());
  return words;
}

// The counts are not trusted, since the kernel could have written over the buffer.
Trace read_trace(const protocol::TraceBuffer& buffer) {
  const auto used = [](const auto& items, std::size_t count) {
    return std::span(items.data(), std::min(count, items.size()));
  };
  const auto places = used(buffer.places, buffer.place_count);
  const auto comparisons = used(buffer.comparisons, buffer.comparison_count);
  Trace trace{{}, {places.begin(), places.end()}, {comparisons.begin(), comparisons.end()}};
  for (const auto& [symbol, size] : used(buffer.launches, buffer.launch_count))
    trace.launches.push_back({{symbol.data(), strnlen(symbol.data(), symbol.size())}, size});
  return trace;
}

}  // namespace

Runner::Runner(KernelSource source, RunnerOptions options)
    : source_(std::move(source)),
      options_(std::move(options)),
      launcher_(launcher_command(source_, options_), options_.gpu),
      lowered_(source_.lowered.begin(), source_.lowered.end()) {
  worker_ = start_worker();
  await_set_up(seconds_of_a_stall());
}

void Runner::use(DeviceKind kind) {
  const Device& device = source_.emulated ? kEmulatedDevice : device_of(kind);
  if (device.needs_gpu && !find_gpu().gpu) {
    const std::string why_not = why_no_emulator();
    throw CannotCheck(fmt::format("it needs a CUDA GPU, and {}. {}For a CPU kernel, give --device cpu",
                                  find_gpu().why_none,
                                  why_not.empty() ? "To check it without one, give --device emulated. " : ""));
  }
  device_ = options_.sanitizer ? under_sanitizer(device) : device;
  worker_->send(device_request());
  await_set_up(kSetUpSeconds);  // None of the kernel's code runs here, and a GPU may take long to wake.
}

protocol::Request Runner::device_request() const {
  return {.command = device_->kind == DeviceKind::kCpu ? protocol::Command::kUseCpu : protocol::Command::kUseCuda,
          .traced = options_.traced && device_->needs_tracer};
}

protocol::TraceBuffer& Runner::trace_buffer() const {
  return *reinterpret_cast<protocol::TraceBuffer*>(launcher_.shared_memory() + protocol::kTraceAt);
}

std::unique_ptr<Worker> Runner::fork_worker() {
  return launcher_.fork_worker(options_.on_print ? std::size_t{1} << 24 : kReportedPrintBytes);
}

std::unique_ptr<Worker> Runner::start_worker() {
  std::unique_ptr<Worker> worker = fork_worker();
  worker->send({.command = protocol::Command::kLoad});
  if (device_) worker->send(device_request());
  return worker;
}

void Runner::ensure_worker() {
  if (worker_) return;
  // One crash is seldom the last, so the next workers get ready meanwhile.
  const std::size_t wanted = usable_cores() >= 4 ? device_->ready_workers : 1;
  while (spares_.size() < wanted) spares_.push_back(start_worker());
  worker_ = std::move(spares_.front());
  spares_.pop_front();
  await_set_up(seconds_of_a_stall());  // The kernel is loaded.
  await_set_up(seconds_of_a_stall());  // The device is open.
  worker_is_new_ = true;
}

// How long a set-up may show no progress. A lost GPU stalls it for good, so there the earlier set-ups give the limit.
double Runner::seconds_of_a_stall() const {
  if (device_ && device_->needs_gpu) return 20 + 4 * longest_stall_;
  return std::max(30.0, options_.timeout.value_or(60));
}

// Imports and compilers may take minutes, but unlike a hang they keep taking memory or starting processes.
std::optional<Reply> Runner::receive_unless_stalled(double stall_seconds) {
  const Stopwatch whole;
  Stopwatch stalled;
  double longest_stall = 0;
  std::string signs;
  while (stalled.seconds() < stall_seconds && whole.seconds() < std::max(kSetUpSeconds, stall_seconds)) {
    std::optional<Reply> reply = worker_->receive(1);
    longest_stall = std::max(longest_stall, stalled.seconds());
    if (reply) {
      longest_stall_ = std::max(longest_stall_, longest_stall);
      return reply;
    }
    const std::string earlier = std::exchange(signs, worker_->signs_of_progress());
    // Until there is a worker, the launcher is starting, which is none of the kernel's doing.
    if (signs != earlier || worker_->process() == 0) stalled = {};
  }
  return std::nullopt;
}

void Runner::await_set_up(double stall_seconds) {
  Observation observation;
  if (await_answer(stall_seconds, observation, true)) return;
  const std::string launcher_printed = launcher_.log().take();
  const std::string printed = observation.printed + printable(tail_of(launcher_printed, 2000));
  throw CannotCheck(std::string(trim(fmt::format("it did not load: {}\n{}", observation.message, trim(printed)))));
}

void Runner::test_device() {
  worker_->send({.command = protocol::Command::kTestDevice});
  Observation observation;
  if (!await_answer(device_->timeouts.self_test, observation)) throw CannotCheck(observation.message);
}

void Runner::test_device_in_new_process() {
  worker_.reset();
  spares_.clear();
  for (const Stopwatch stopwatch;;) {
    worker_ = fork_worker();
    try {
      worker_->send(device_request());
      Observation observation;
      if (!await_answer(seconds_of_a_stall(), observation, true)) throw CannotCheck(observation.message);
      test_device();
      worker_.reset();
      return;
    } catch (const CannotCheck& error) {
      worker_.reset();
      // The driver may need a moment to clear up after the processes that were just killed.
      if (stopwatch.seconds() > 3) {
        throw DeviceLost(
            fmt::format("the GPU stopped working, even for a new process that holds no kernel: {}", error.what()));
      }
    }
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

void Runner::require_working_device() {
  if (!device_->needs_gpu) return;
  try {
    ensure_worker();  // The next call needs one anyway.
    test_device();
  } catch (const CannotCheck&) {
    test_device_in_new_process();  // The kernel may have spoilt only its own process.
  }
}

void Runner::take_note(protocol::Note note, const char* text, Observation& observation) {
  switch (note) {
    case protocol::Note::kLowered: lowered_.insert(printable(text)); break;
    case protocol::Note::kStandIn: stand_ins_.insert(printable(text)); break;
    case protocol::Note::kTuning: {
      char* rest = nullptr;
      observation.tuning.choices = std::max<std::int64_t>(observation.tuning.choices, std::strtoll(text, &rest, 10));
      observation.tuning.chosen = printable(trim(rest));
      break;
    }
    case protocol::Note::kModules: imported_modules_ = std::strtoll(text, nullptr, 10); break;
    case protocol::Note::kTraceback: observation.traceback += text; break;
    case protocol::Note::kLaunchesUnseen: launches_unseen_ = printable(text); break;
    case protocol::Note::kEmulated: emulated_target_ = printable(text); break;
    case protocol::Note::kReach: reach_ += text; break;
    case protocol::Note::kOtherOutput:
      for (const OutputType type : Contract().outputs) {
        if (name_of(type) == text) last_call_.other_output = type;
      }
      break;
    case protocol::Note::kParameters:
      if (!device_) source_.convention = named_convention(text);
      break;
    case protocol::Note::kContract:
      if (!device_) declared_contract_ = declared_contract_.value_or("") + text;
  }
}

// Each new process imports a library anew, which can take seconds. Only a part of that is charged, so that a crash
// can still be shrunk.
Device::Costs Runner::costs() const {
  constexpr std::int64_t kUsualModules = 400;
  constexpr double kCostOfAModule = 8e-4;
  Device::Costs costs = device_->costs;
  costs.call += source_.convention.call_cost;
  costs.new_process +=
      source_.convention.new_process_cost +
      kCostOfAModule * static_cast<double>(std::max<std::int64_t>(imported_modules_ - kUsualModules, 0));
  return costs;
}

PtxCoverage Runner::reach() {
  ensure_worker();
  reach_.clear();
  worker_->send({.command = protocol::Command::kDescribeReach});
  await_set_up(kSetUpSeconds);
  PtxCoverage reach;
  std::istringstream lines(reach_);
  lines >> reach.reached_blocks >> reach.blocks >> std::ws;
  for (std::string line; std::getline(lines, line);) reach.unreached.push_back(printable(line));
  return reach;
}

std::string Runner::take_prints() {
  const std::string text = worker_->log().take();
  if (options_.on_print && !text.empty()) options_.on_print(text);
  return std::string(tail_of(text, kReportedPrintBytes));
}

std::optional<Reply> Runner::await_answer(double seconds, Observation& observation, bool is_set_up) {
  int builds = 0;
  const auto receive = [&] {
    if (builds > 0) return worker_->receive(kBuildSeconds);
    return is_set_up ? receive_unless_stalled(seconds) : worker_->receive(seconds);
  };
  while (observation.ending == Ending::kReturned) {
    const std::optional<Reply> reply = receive();
    if (!reply) {
      if (builds > 0) throw CannotCheck(fmt::format("its build did not end within {} s", kBuildSeconds));
      observation.ending = Ending::kHung;
      observation.message = is_set_up ? fmt::format("it hung, with no sign of progress for {:.0f} s or no end in {} s",
                                                    seconds, std::max(kSetUpSeconds, seconds))
                                      : fmt::format("no answer within {:.3g} s", seconds);
      break;
    }
    switch (reply->event) {
      case Event::kDone: return reply;
      case Event::kStarted: break;
      case Event::kNote: take_note(static_cast<protocol::Note>(reply->value), reply->text.data(), observation); break;
      case Event::kBuilding:
        last_call_.has_compiled = true;
        if (++builds == 1 && options_.on_build) options_.on_build();
        break;
      case Event::kBuilt: --builds; break;
      case Event::kCannotRun:
        take_prints();
        if (reply->spent || is_set_up) worker_.reset();
        throw CannotCheck(printable(trim(fmt::format("{}\n{}", reply->text.data(), observation.traceback))));
      case Event::kBadKernel: throw InputError(fmt::format("{}: {}", source_.name, printable(reply->text.data())));
      case Event::kSignalled:
        if (reply->has_spot) observation.fault = reply->spot;
        observation.fault_is_write = reply->spot_is_write;
        break;
      case Event::kDetected: read_detection(*reply, observation); break;
      case Event::kGivenUp: observation.ending = Ending::kGivenUp; break;
      case Event::kFaulted:
      case Event::kExited:
        observation.ending = Ending::kCrashed;
        observation.message = reply->event == Event::kFaulted ? printable(reply->text.data())
                                                              : describe_exit(static_cast<int>(reply->value));
        break;
    }
  }
  observation.printed = printable(take_prints());
  worker_.reset();
  return std::nullopt;
}

void Runner::begin_case(Isolation isolation) {
  ++case_number_;
  wants_new_addresses_ = isolation == Isolation::kNewAddresses;
  if (isolation == Isolation::kNewProcess && !worker_is_new_) worker_.reset();
}

double Runner::timeout_for(const Shape& shape) const {
  const Device::Timeouts& timeouts = device_->timeouts;
  return options_.timeout.value_or(
      timeouts.call * source_.convention.timeout_factor + timeouts.element * static_cast<double>(shape.terms()) +
      (is_unhurried() ? timeouts.unhurried_output * static_cast<double>(shape.outputs()) : 0));
}

std::int64_t Runner::most_work_for(const Image& image) const {
  if (image.spread) return image.spread->work;
  return is_unhurried() ? INT64_MAX : 4 * kWorkOfASecond + 20 * image.shape.terms();
}

void Runner::send(const Image& image, int timed_runs) {
  const protocol::Room room = launcher_.make_room(image[Role::kC].end() - image[Role::kC].begin(), image.bytes.size());
  protocol::Request request{.shape = image.shape,
                            .alpha = image.alpha,
                            .b_rows = image[Role::kB].extents.rows,
                            .launch = image.launch,
                            .shared_memory = image.shared_memory,
                            .new_addresses = std::exchange(wants_new_addresses_, false),
                            .traced = options_.traced || is_scouting_,
                            .prepares = source_.convention.prepares,
                            .has_batch_axis = source_.convention.has_batch_axis,
                            .takes_tokens = source_.convention.takes_tokens,
                            .timed_runs = timed_runs,
                            .case_number = case_number_,
                            .tuning = image.tuning,
                            .image_bytes = std::ssize(image.bytes),
                            .room = room,
                            .most_work = most_work_for(image),
                            .is_spread = image.spread.has_value(),
                            .has_many_sms = has_many_sms_,
                            .clears_allocations = clears_allocations_,
                            .is_in_lockstep = image.is_in_lockstep};
  auto* segments = reinterpret_cast<Segment*>(launcher_.shared_memory() + protocol::kSegmentsAt);
  std::uint32_t segment_count = 0;
  for (const TensorImage& tensor : image.tensors) {
    const auto count = static_cast<std::uint32_t>(tensor.segments.size());
    request.tensors[request.tensor_count++] = {
        image.descriptor_of(tensor.role),
        tensor.size,
        tensor.alignment,
        tensor.guard,
        segment_count,
        count,
        tensor.has_slack,
        image.has(tensor.role),
        tensor.readable_size,
        tensor.background,
        tensor.decoy,
        tensor.extents.columns * tensor.extents.rows * tensor.extents.batches * tensor.extents.element_bytes};
    std::ranges::copy(tensor.segments, segments + segment_count);
    segment_count += count;
  }
  // GCC 12's ranges::copy takes constant bytes one at a time.
  std::memcpy(launcher_.shared_memory() + room.image_at(), image.bytes.data(), image.bytes.size());
  worker_->send(request);
}

Timings Runner::time(const Image& image, int runs) {
  ensure_worker();
  send(image, runs);
  Observation observation;
  const std::optional<Reply> reply = await_answer(timeout_for(image.shape) * (runs + 1), observation);
  if (!reply) throw CannotCheck("a timed call failed: " + observation.message);
  Timings timings;
  timings.read_only.resize(reply->value);
  const auto* seconds = reinterpret_cast<const double*>(launcher_.shared_memory() + protocol::kResultAt);
  for (int run = 0; run < runs; ++run) {
    timings.kernel.push_back(*seconds++);
    for (std::vector<double>& variant : timings.read_only) variant.push_back(*seconds++);
  }
  return timings;
}

Observation Runner::call(const Image& image, bool impatient) {
  try {
    return make_call(image, impatient);
  } catch (const CannotCheck&) {
    // If no worker is left, perhaps none could be set up, so the GPU is tested without waiting for another.
    if (device_->needs_gpu) worker_ ? require_working_device() : test_device_in_new_process();
    throw;
  }
}

Observation Runner::make_call(const Image& image, bool impatient) {
  // A kernel may ask for the number of SMs only once in a process.
  const bool has_many_sms = source_.emulated && image.spread && image.spread->has_many_sms;
  if (std::exchange(has_many_sms_, has_many_sms) != has_many_sms && !worker_is_new_) worker_.reset();
  ensure_worker();
  double seconds = timeout_for(image.shape);
  if (const std::optional<double> margin = device_->timeouts.impatient; margin && impatient && slowest_call_ > 0)
    seconds = std::min(seconds, *margin + 2 * slowest_call_);
  protocol::TraceBuffer& trace = trace_buffer();
  trace.launch_count = trace.place_count = trace.comparison_count = 0;
  trace.keeps_each_comparison = is_scouting_;
  send(image);
  last_call_ = {.was_first_of_its_process = std::exchange(worker_is_new_, false)};
  const Stopwatch stopwatch;
  Observation observation;
  const std::optional<Reply> reply = await_answer(seconds, observation);
  if (options_.traced || is_scouting_) observation.trace = read_trace(trace_buffer());
  // The sanitizer prints before it lets the device's work end, so its report is there by now.
  if (options_.sanitizer) observation.sanitizer = parse_sanitizer_report(launcher_.log().take());
  observation.work = observation.ending == Ending::kGivenUp ? most_work_for(image) : reply.value_or(Reply{}).work;
  if (!reply) return observation;
  last_call_.seconds = stopwatch.seconds();
  if (!last_call_.has_compiled) slowest_call_ = std::max(slowest_call_, last_call_.seconds);

  if (reply->is_left_out) {
    if (reply->spent) worker_.reset();
    return {.ending = Ending::kGivenUp, .work = reply->work};
  }
  read_status(*reply, observation);
  const std::string printed = take_prints();
  if (observation.ending != Ending::kReturned) observation.printed = printable(printed);
  observation.sample = reply->sample;
  observation.shared = reply->shared;
  if (reply->spent) {
    worker_.reset();
    const double seconds_of_a_restart = device_->costs.new_process + 8 * source_.convention.new_process_cost;
    if (source_.emulated) observation.work += static_cast<std::int64_t>(seconds_of_a_restart * kWorkOfASecond);
  }
  if (reply->spent && !reply->sample.is_partial) return observation;
  const std::uint8_t* result = launcher_.shared_memory() + protocol::kResultAt;
  read_outputs(image, {result, result + (image[Role::kC].end() - image[Role::kC].begin())}, observation);
  if (reply->has_spot) observation.stray_write = spot_at(image, reply->spot.offset);
  return observation;
}

}  // namespace fp4check
