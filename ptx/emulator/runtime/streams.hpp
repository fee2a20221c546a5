// Streams and events as a graph of tasks. A task runs only once something waits for it, so an order that the host code
// did not ask for is not there by luck.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "ptx/emulator/races/timeline.hpp"

namespace fp4check::ptx::emulator {

struct Work {
  std::function<void(const Moment&)> run;
  TaskRole role;
};

struct Task;
using TaskRef = std::shared_ptr<Task>;

struct Task {
  Work work;
  U32 stream_place = 0;
  std::vector<TaskRef> after;
  Moment moment;
  bool is_done = false, was_queried = false;
};

// A point in a stream, which is what an event holds.
struct Mark {
  TaskRef task;
  bool is_captured = false;
};

struct Stream {
  bool is_blocking = true;  // It takes turns with the legacy stream.
  U32 place = 0;            // In a StreamClock.
  Mark end;
};

struct Capture {
  Stream* origin = nullptr;
  std::vector<TaskRef> tasks;
  std::vector<std::vector<std::size_t>> edges;   // Once it has ended: for each task, those that it waits for.
  std::vector<std::function<void()>> clean_ups;  // For when the graph is destroyed.
  const char* failure = nullptr;                 // The first thing that spoilt it.
};

class Streams {
 public:
  Stream legacy;
  std::optional<Capture> capture;

  Stream& create(bool is_blocking);
  void destroy(Stream& stream);
  Stream& per_thread() { return streams_.front(); }

  // `also_after` is an event to wait for, through which a stream joins a capture.
  TaskRef submit(Stream& stream, Work work, const Mark& also_after = {});
  // Its tasks wait for nothing else, so the device must be idle.
  void submit(const Capture& graph);

  // Without the host coming to know of it.
  void run_up_to(const TaskRef& task);
  // These two are the host's waits: what it submits afterwards comes after.
  void finish(const TaskRef& task);
  // With `backward`, streams that are not ordered run in the opposite order of their submission.
  void finish_all(bool backward = false);
  void finish_all_that_can_pass(const TaskRef& obstacle);
  // From within a task: runs all that need not wait for it.
  void run_others_meanwhile();
  bool is_running_meanwhile() const { return running_.size() > 1; }

  void begin_capture(Stream& origin);
  Capture end_capture();
  U64 captures_begun() const { return captures_begun_; }

 private:
  void queue(const TaskRef& task);
  void run(const TaskRef& task);
  void run_if(const std::function<bool(const Task&)>& is_wanted);

  std::list<Stream> streams_{Stream{.place = 1}};
  U32 created_ = 0;
  U64 captures_begun_ = 0;
  std::vector<TaskRef> pending_;
  std::vector<TaskRef> running_;
  Timeline timeline_;
  StreamClock awaited_{};  // By the host.
};

}  // namespace fp4check::ptx::emulator
