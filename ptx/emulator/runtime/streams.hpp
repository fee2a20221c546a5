// Streams and events as a graph of tasks. A task runs only once something waits for it, so an order that the host code
// did not ask for is not there by luck.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

namespace fp4check::ptx::emulator {

struct Task;
using TaskRef = std::shared_ptr<Task>;

struct Task {
  std::function<void()> work;
  std::vector<TaskRef> after;
  bool is_done = false;
};

// A point in a stream, which is what an event holds.
struct Mark {
  TaskRef task;
  bool is_captured = false;
};

struct Stream {
  bool is_blocking = true;  // It takes turns with the legacy stream.
  Mark end;
};

struct Capture {
  Stream* origin = nullptr;
  std::vector<TaskRef> tasks;
  std::vector<std::function<void()>> clean_ups;  // For when the graph is destroyed.
  const char* failure = nullptr;                 // The first thing that spoilt it.
};

class Streams {
 public:
  Stream legacy;
  std::optional<Capture> capture;

  Stream& create(bool is_blocking) { return streams_.emplace_back(Stream{is_blocking}); }
  void destroy(Stream& stream);
  Stream& per_thread() { return streams_.front(); }

  // `also_after` is an event to wait for, through which a stream joins a capture.
  TaskRef submit(Stream& stream, std::function<void()> work, const Mark& also_after = {});

  void finish(const TaskRef& task);
  // With `backward`, streams that are not ordered run in the opposite order of their submission.
  void finish_all(bool backward = false);
  void finish_all_that_can_pass(const TaskRef& obstacle);

  void begin_capture(Stream& origin);
  Capture end_capture();

 private:
  void finish_if(const std::function<bool(const Task&)>& is_wanted);

  std::list<Stream> streams_{1};
  std::vector<TaskRef> pending_;
};

}  // namespace fp4check::ptx::emulator
