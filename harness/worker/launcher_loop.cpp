// The process that forks workers, reports their deaths, and leaves nothing behind.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "base/machine.hpp"
#include "harness/process/protocol.hpp"
#include "harness/worker/worker.hpp"

namespace fp4check::worker {
namespace {

std::array<int, 2> signal_pipe;

void forward_signal(int number) {
  const int saved = errno;
  const auto byte = static_cast<char>(number);
  [[maybe_unused]] const ssize_t written = write(signal_pipe[1], &byte, 1);
  errno = saved;
}

void kill_children() {
  constexpr std::size_t kParent = 1;
  for (const auto& [process, fields] : process_table()) {
    if (fields.size() > kParent && fields[kParent] == std::to_string(getpid())) kill(process, SIGKILL);
  }
}

// Orphans, such as a dead worker's compilers, become our children, so this reaches every descendant.
[[noreturn]] void end_everything() {
  alarm(10);  // A process that is stuck in the driver of a lost GPU never dies.
  kill_children();
  while (wait(nullptr) > 0 || errno == EINTR) kill_children();
  _exit(0);
}

void report_deaths(std::map<pid_t, int>& sockets) {
  int status = 0;
  for (pid_t process = waitpid(-1, &status, WNOHANG); process > 0; process = waitpid(-1, &status, WNOHANG)) {
    const auto worker = sockets.find(process);
    if (worker == sockets.end()) continue;
    const protocol::Reply reply{.event = protocol::Event::kExited, .value = status};
    protocol::send_message(worker->second, &reply, sizeof reply);
    close(worker->second);
    sockets.erase(worker);
  }
}

void become_worker(const std::map<pid_t, int>& siblings, int socket, int log) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  for (const auto& sibling : siblings) close(sibling.second);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  for (const int descriptor : {log, protocol::kControlFd, signal_pipe[0], signal_pipe[1]}) close(descriptor);
  const protocol::Reply reply{.event = protocol::Event::kStarted, .value = getpid()};
  protocol::send_message(socket, &reply, sizeof reply);
}

}  // namespace

int run_launcher(const Hooks& hooks) {
  const rlimit no_core_files{0, 0};  // Crashes are routine here.
  setrlimit(RLIMIT_CORE, &no_core_files);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (pipe2(signal_pipe.data(), O_CLOEXEC | O_NONBLOCK) != 0) _exit(1);
  std::signal(SIGCHLD, forward_signal);
  std::signal(SIGTERM, forward_signal);

  std::map<pid_t, int> sockets;
  while (true) {
    std::array watched{pollfd{protocol::kControlFd, POLLIN, 0}, pollfd{signal_pipe[0], POLLIN, 0}};
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    for (char number = 0; read(signal_pipe[0], &number, 1) == 1;) {
      if (number == SIGTERM) end_everything();
    }
    report_deaths(sockets);
    if (watched[0].revents == 0) continue;

    std::array<int, 2> descriptors{};
    if (!protocol::receive_descriptors(protocol::kControlFd, descriptors)) end_everything();
    const auto [socket, log] = descriptors;
    const pid_t process = hooks.fork();
    if (process == 0) {
      become_worker(sockets, socket, log);
      return socket;
    }
    if (process < 0) end_everything();
    close(log);
    sockets[process] = socket;
  }
}

}  // namespace fp4check::worker
