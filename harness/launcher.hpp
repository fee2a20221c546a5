// fp4check's hold on a kernel's processes. See protocol.hpp for who they are.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/protocol.hpp"

namespace fp4check {

class Descriptor {
 public:
  // Throws CannotCheck if `descriptor` is the -1 of a failed system call.
  explicit Descriptor(int descriptor);
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~Descriptor();
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// Takes what a process prints, so that none of it reaches a report unasked.
class PrintLog {
 public:
  PrintLog();
  int descriptor() const { return file_.get(); }
  // Returns what was printed since the last call, or its last `most` bytes, and forgets it.
  std::string take(std::size_t most) const;

 private:
  Descriptor file_;
};

// One worker process. It is killed with this object.
class Worker {
 public:
  Worker(Descriptor socket, PrintLog log) : socket_(std::move(socket)), log_(std::move(log)) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void send(const protocol::Request& request) const;
  // Nothing when the time runs out.
  std::optional<protocol::Reply> receive(double seconds);
  const PrintLog& log() const { return log_; }

 private:
  Descriptor socket_;
  PrintLog log_;
  pid_t process_ = 0;
};

class Launcher {
 public:
  // `gpu`, if not empty, becomes its CUDA_VISIBLE_DEVICES.
  Launcher(const std::vector<std::string>& command, const std::string& gpu);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();  // Returns when every process that descends from the launcher is gone.

  [[nodiscard]] std::unique_ptr<Worker> fork_worker() const;
  std::uint8_t* shared_memory() const { return shared_.get(); }
  const PrintLog& log() const { return log_; }

 private:
  struct Unmap {
    void operator()(std::uint8_t* memory) const;
  };

  PrintLog log_;
  std::optional<Descriptor> control_;
  std::unique_ptr<std::uint8_t, Unmap> shared_;
  pid_t process_ = 0;
};

// Makes SIGINT, SIGTERM and SIGHUP wait for every launcher to clean up before they end this process. Without it the
// launchers still clean up, a moment later.
void end_launchers_on_interrupt();

}  // namespace fp4check
