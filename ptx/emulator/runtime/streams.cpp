#include "ptx/emulator/runtime/streams.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

namespace fp4check::ptx::emulator {
namespace {

// Tasks come after all that they wait for.
std::set<const Task*> ancestry_of(const TaskRef& last, const std::vector<TaskRef>& tasks) {
  std::set<const Task*> needed{last.get()};
  for (const TaskRef& task : std::views::reverse(tasks)) {
    if (!needed.contains(task.get())) continue;
    for (const TaskRef& earlier : task->after) needed.insert(earlier.get());
  }
  return needed;
}

void add_end_of(const Task& task, StreamClock& clock) {
  std::ranges::transform(clock, task.moment.ended, clock.begin(), std::ranges::max);
  clock[task.stream_place] = std::max(clock[task.stream_place], task.moment.task);
}

}  // namespace

Stream& Streams::create(bool is_blocking) {
  constexpr U32 kKeptPlaces = 2;  // For the two default streams.
  return streams_.emplace_back(Stream{is_blocking, kKeptPlaces + created_++ % (kStreamPlaces - kKeptPlaces)});
}

void Streams::destroy(Stream& stream) {
  if (stream.is_blocking && !stream.end.is_captured) submit(legacy, {});
  streams_.remove_if([&](const Stream& other) { return &other == &stream; });
}

void Streams::queue(const TaskRef& task) {
  Moment& moment = task->moment = {&timeline_, timeline_.add(task->stream_place, task->work.role), awaited_};
  for (const TaskRef& earlier : task->after) {
    add_end_of(*earlier, moment.ended);
    const bool is_a_launch = earlier->work.role.kind != TaskRole::Kind::kTransfer;
    if (task->work.role.starts_early && is_a_launch && !earlier->is_done && earlier->stream_place == task->stream_place)
      moment.overlapped = earlier->moment.task;
  }
  pending_.push_back(task);
}

void Streams::submit(const Capture& graph) {
  std::vector<TaskRef> copies;
  for (std::size_t i = 0; i < graph.tasks.size(); ++i) {
    const TaskRef copy = std::make_shared<Task>(Task{graph.tasks[i]->work, graph.tasks[i]->stream_place});
    for (const std::size_t earlier : graph.edges[i]) copy->after.push_back(copies[earlier]);
    queue(copies.emplace_back(copy));
  }
}

TaskRef Streams::submit(Stream& stream, Work work, const Mark& also_after) {
  auto task = std::make_shared<Task>(Task{std::move(work), stream.place});
  const auto wait_for = [&](const Mark& mark) {
    if (mark.task) task->after.push_back(mark.task);
  };
  wait_for(stream.end);
  wait_for(also_after);
  const bool is_captured = capture && (stream.end.is_captured || also_after.is_captured);
  if (stream.is_blocking && !is_captured) wait_for(legacy.end);
  if (&stream == &legacy) {
    for (const Stream& other : streams_) {
      if (other.is_blocking && !other.end.is_captured) wait_for(other.end);
    }
    if (is_captured) capture->failure = "the legacy stream waits for captured work";
  }
  is_captured ? capture->tasks.push_back(task) : queue(task);
  stream.end = {task, is_captured};
  return task;
}

void Streams::run(const TaskRef& task) {
  task->is_done = true;
  task->after.clear();
  running_.push_back(task);
  if (task->work.run) std::exchange(task->work.run, {})(task->moment);
  running_.pop_back();
}

void Streams::run_others_meanwhile() {
  if (is_running_meanwhile()) return;
  const auto has_ended = [this](const TaskRef& task) { return task->is_done && task != running_.front(); };
  for (const TaskRef& task : std::vector(pending_)) {
    if (!task->is_done && std::ranges::all_of(task->after, has_ended)) run(task);
  }
}

// One pass, since a launcher may queue a task for each of many thousands of batches.
void Streams::run_if(const std::function<bool(const Task&)>& is_wanted) {
  // By index, since Python may free a tensor, and so submit a task, while it replays an operator.
  for (std::size_t i = 0; i < pending_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    const TaskRef task = pending_[i];
    if (!task->is_done && is_wanted(*task)) run(task);
  }
  std::erase_if(pending_, [](const TaskRef& task) { return task->is_done; });
}

void Streams::run_up_to(const TaskRef& task) {
  if (task->is_done) return;
  run_if([needed = ancestry_of(task, pending_)](const Task& other) { return needed.contains(&other); });
}

void Streams::finish(const TaskRef& task) {
  if (!task) return;
  run_up_to(task);
  add_end_of(*task, awaited_);
}

void Streams::finish_all(bool backward) {
  while (backward && !pending_.empty()) run_up_to(TaskRef(pending_.back()));
  run_if([](const Task&) { return true; });
  timeline_.forget_all();
}

void Streams::finish_all_that_can_pass(const TaskRef& obstacle) {
  run_if([&](const Task& task) { return &task != obstacle.get() && std::ranges::all_of(task.after, &Task::is_done); });
}

void Streams::begin_capture(Stream& origin) {
  capture = Capture{&origin};
  ++captures_begun_;
  origin.end = {nullptr, true};
}

Capture Streams::end_capture() {
  Capture ended = *std::exchange(capture, std::nullopt);
  const std::set<const Task*> joined = ancestry_of(ended.origin->end.task, ended.tasks);
  std::map<const Task*, std::size_t> positions;
  for (const TaskRef& task : ended.tasks) {
    std::vector<std::size_t>& edges = ended.edges.emplace_back();
    for (const TaskRef& earlier : task->after) {
      if (positions.contains(earlier.get())) edges.push_back(positions[earlier.get()]);
    }
    positions[task.get()] = ended.edges.size() - 1;
    if (task->work.run && !joined.contains(task.get()) && ended.failure == nullptr)
      ended.failure = "it has unjoined work on another stream";
    task->is_done = true;
    task->after.clear();
  }
  for (Stream& stream : streams_) {
    if (stream.end.is_captured) stream.end = {};
  }
  if (legacy.end.is_captured) legacy.end = {};
  return ended;
}

}  // namespace fp4check::ptx::emulator
