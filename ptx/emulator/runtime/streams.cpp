#include "ptx/emulator/runtime/streams.hpp"

#include <algorithm>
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

}  // namespace

void Streams::destroy(Stream& stream) {
  if (stream.is_blocking && !stream.end.is_captured) submit(legacy, {});
  streams_.remove_if([&](const Stream& other) { return &other == &stream; });
}

TaskRef Streams::submit(Stream& stream, std::function<void()> work, const Mark& also_after) {
  auto task = std::make_shared<Task>(Task{std::move(work)});
  const auto wait_for = [&](const Mark& mark) {
    if (mark.task && !mark.task->is_done) task->after.push_back(mark.task);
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
  (is_captured ? capture->tasks : pending_).push_back(task);
  stream.end = {task, is_captured};
  return task;
}

// One pass, since a launcher may queue a task for each of many thousands of batches.
void Streams::finish_if(const std::function<bool(const Task&)>& is_wanted) {
  for (const TaskRef& task : pending_) {
    if (!is_wanted(*task)) continue;
    task->is_done = true;
    task->after.clear();
    if (task->work) std::exchange(task->work, {})();
  }
  std::erase_if(pending_, [](const TaskRef& task) { return task->is_done; });
}

void Streams::finish(const TaskRef& task) {
  if (!task || task->is_done) return;
  finish_if([needed = ancestry_of(task, pending_)](const Task& other) { return needed.contains(&other); });
}

void Streams::finish_all(bool backward) {
  while (backward && !pending_.empty()) finish(TaskRef(pending_.back()));
  finish_if([](const Task&) { return true; });
}

void Streams::finish_all_that_can_pass(const TaskRef& obstacle) {
  finish_if(
      [&](const Task& task) { return &task != obstacle.get() && std::ranges::all_of(task.after, &Task::is_done); });
}

void Streams::begin_capture(Stream& origin) {
  capture = Capture{&origin};
  origin.end = {nullptr, true};
}

Capture Streams::end_capture() {
  Capture ended = *std::exchange(capture, std::nullopt);
  const std::set<const Task*> joined = ancestry_of(ended.origin->end.task, ended.tasks);
  for (const TaskRef& task : ended.tasks) {
    if (task->work && !joined.contains(task.get()) && ended.failure == nullptr)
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
