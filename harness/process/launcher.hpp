// fp4check's hold on a kernel's processes. See protocol.hpp for who they are.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.hpp"
#include "harness/process/protocol.hpp"

namespace fp4check {

// Takes what a process prints, so that none of it reaches a report unasked. Only a tail is kept, and the process waits
// while nobody drains the pipe.
class PrintLog {
 public:
  explicit PrintLog(std::size_t most_bytes);
  int write_end() const { return ends_.second.get(); }
  int read_end() const { return ends_.first.get(); }
  void drain();
  // Returns the tail of what was printed since the last call, and forgets it.
  std::string take();

 private:
  std::pair<Descriptor, Descriptor> ends_;
  std::size_t most_bytes_;
  std::string tail_;
};

// One worker process. It is killed with this object.
class Worker {
 public:
  Worker(Descriptor socket, PrintLog log, PrintLog& launcher_log)
      : socket_(std::move(socket)), log_(std::move(log)), launcher_log_(launcher_log) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void send(const protocol::Request& request) const;
  // Drains both logs while it waits. Nothing when the time runs out.
  std::optional<protocol::Reply> receive(double seconds);
  PrintLog& log() { return log_; }
  // 0 until the launcher has forked it.
  pid_t process() const { return process_; }
  // Changes whenever a process of its group starts, ends, or takes or frees memory, or one other than itself computes.
  std::string signs_of_progress() const;

 private:
  protocol::Reply read_reply();

  Descriptor socket_;
  PrintLog log_;
  PrintLog& launcher_log_;
  pid_t process_ = 0;
};

class Launcher {
 public:
  // `gpu`, if not empty, becomes its CUDA_VISIBLE_DEVICES.
  Launcher(const std::vector<std::string>& command, const std::string& gpu);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();  // Returns when every process that descends from the launcher is gone.

  [[nodiscard]] std::unique_ptr<Worker> fork_worker(std::size_t most_printed_bytes);
  // Grows the shared memory if it has less, which moves it.
  protocol::Room make_room(std::size_t result_bytes, std::size_t image_bytes);
  std::uint8_t* shared_memory() const { return shared_.get(); }
  PrintLog& log() { return *log_; }

 private:
  void map_room(protocol::Room room);

  std::optional<PrintLog> log_;
  std::optional<Descriptor> control_;
  Descriptor memory_;
  protocol::Room room_;
  protocol::Mapping shared_;
  pid_t process_ = 0;
};

// Makes SIGINT, SIGTERM and SIGHUP wait for every launcher to clean up before they end this process. Without it the
// launchers still clean up, a moment later.
void end_launchers_on_interrupt();

}  // namespace fp4check
