#include "harness/process/launcher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <csignal>
#include <cstring>
#include <memory>

#include "base/errors.hpp"
#include "base/machine.hpp"
#include "base/subprocess.hpp"

namespace fp4check {
namespace {

std::array<std::atomic<pid_t>, 64> live_launchers;

void replace_live(pid_t old_process, pid_t new_process) {
  for (std::atomic<pid_t>& slot : live_launchers) {
    if (pid_t expected = old_process; slot.compare_exchange_strong(expected, new_process)) return;
  }
}

void end_launcher(pid_t process) {
  kill(process, SIGTERM);
  while (waitpid(process, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void end_launchers_and_die(int number) {
  for (std::atomic<pid_t>& slot : live_launchers) {
    if (const pid_t process = slot.exchange(0); process != 0) end_launcher(process);
  }
  std::signal(number, SIG_DFL);
  raise(number);
}

[[noreturn]] void fail(std::string_view doing, int error = errno) {
  throw CannotCheck(fmt::format("{}: {}", doing, std::strerror(error)));
}

Descriptor channel(int number) {
  if (number < 0) fail("cannot open a channel to the worker");
  return Descriptor(number);
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array ends{-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  return {channel(ends[0]), channel(ends[1])};
}

std::pair<Descriptor, Descriptor> pipe_ends() {
  std::array ends{-1, -1};
  [[maybe_unused]] const int status = pipe2(ends.data(), O_CLOEXEC);
  return {channel(ends[0]), channel(ends[1])};
}

// `descriptors` become 1, 2, 3 and so on.
pid_t spawn(const std::vector<std::string>& command, const std::vector<std::string>& environment,
            const std::vector<int>& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::vector<Descriptor> clear_of_targets;
  for (const int descriptor : descriptors) {
    clear_of_targets.push_back(channel(fcntl(descriptor, F_DUPFD_CLOEXEC, descriptors.size() + 1)));
    posix_spawn_file_actions_adddup2(&actions, clear_of_targets.back().get(),
                                     static_cast<int>(clear_of_targets.size()));
  }
  // A group of its own keeps Ctrl-C from killing the launcher before it has cleaned up.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const int error = posix_spawnp(&process, command[0].c_str(), &actions, &attributes, word_pointers_of(command).data(),
                                 word_pointers_of(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start " + command[0], error);
  return process;
}

}  // namespace

PrintLog::PrintLog(std::size_t most_bytes) : ends_(pipe_ends()), most_bytes_(most_bytes) {
  fcntl(read_end(), F_SETPIPE_SZ, 1 << 18);  // A full pipe blocks the kernel, which counts towards its timeout.
}

void PrintLog::drain() {
  int waiting = 0;
  if (ioctl(read_end(), FIONREAD, &waiting) != 0 || waiting == 0) return;
  if (tail_.size() > 2 * most_bytes_) tail_.erase(0, tail_.size() - most_bytes_);
  const std::size_t kept = tail_.size();
  tail_.resize(kept + waiting);
  tail_.resize(kept + std::max<ssize_t>(read(read_end(), &tail_[kept], waiting), 0));
}

std::string PrintLog::take() {
  drain();
  tail_.erase(0, tail_.size() - std::min(tail_.size(), most_bytes_));
  return std::exchange(tail_, {});
}

Worker::~Worker() {
  pollfd watched{socket_.get(), POLLIN, 0};
  while (process_ == 0 && protocol::await_any({&watched, 1}, 0)) read_reply();  // A spare worker's id is still unread.
  if (process_ > 0) kill(process_, SIGKILL);
}

void Worker::send(const protocol::Request& request) const {
  protocol::send_message(socket_.get(), &request, sizeof request);  // If it is gone, receive says so.
}

std::optional<protocol::Reply> Worker::receive(double seconds) {
  const Stopwatch waited;
  std::array watched{pollfd{socket_.get(), POLLIN, 0}, pollfd{log_.read_end(), POLLIN, 0},
                     pollfd{launcher_log_.read_end(), POLLIN, 0}};
  double left = seconds;
  while (left >= 0 && protocol::await_any(watched, left)) {
    if (watched[0].revents != 0) return read_reply();
    if (watched[1].revents != 0) log_.drain();
    if (watched[2].revents != 0) launcher_log_.drain();
    left = seconds - waited.seconds();
  }
  return std::nullopt;
}

std::string Worker::signs_of_progress() const {
  constexpr std::size_t kGroup = 2, kUserTime = 11, kMappedBytes = 20, kResidentPages = 21;
  const std::string group = std::to_string(getpgid(process_));
  std::string signs;
  for (const auto& [process, fields] : process_table()) {
    if (fields.size() <= kResidentPages || fields[kGroup] != group) continue;
    signs += fmt::format("{} {} {} {}\n", process, fields[kMappedBytes], fields[kResidentPages],
                         process == process_ ? "" : fields[kUserTime]);
  }
  return signs;
}

protocol::Reply Worker::read_reply() {
  protocol::Reply reply;
  // Unread requests of a dead worker make the first read fail, ahead of its last messages.
  const auto read = [&] { return protocol::receive_message(socket_.get(), &reply, sizeof reply); };
  const bool received = read() || (errno == ECONNRESET && read());
  if (!received) reply = {.event = protocol::Event::kExited, .value = SIGKILL};
  reply.text.back() = '\0';
  if (reply.event == protocol::Event::kStarted) process_ = static_cast<pid_t>(reply.value);
  if (reply.event == protocol::Event::kExited) process_ = -1;
  return reply;
}

Launcher::Launcher(const std::vector<std::string>& command, const std::string& gpu)
    : log_(std::size_t{1} << 20), memory_(channel(memfd_create("fp4check-calls", MFD_CLOEXEC))) {
  map_room({});
  auto [ours, theirs] = socket_pair();
  static_assert(protocol::kControlFd == 3 && protocol::kSharedFd == 4);
  const auto environment = gpu.empty() ? environment_with({}) : environment_with({{"CUDA_VISIBLE_DEVICES", gpu}});
  process_ = spawn(command, environment, {log_->write_end(), log_->write_end(), theirs.get(), memory_.get()});
  replace_live(0, process_);
  control_.emplace(std::move(ours));
}

Launcher::~Launcher() {
  control_.reset();
  log_.reset();  // What it prints as it ends must not block on a pipe that nobody reads.
  end_launcher(process_);
  replace_live(process_, 0);
}

void Launcher::map_room(protocol::Room room) {
  if (ftruncate(memory_.get(), static_cast<off_t>(room.end())) != 0)
    fail(fmt::format("cannot make {} bytes of shared memory, which `ulimit -f` counts as a file", room.end()));
  shared_ = protocol::map_shared(memory_.get(), 0, room.end(), true);
  room_ = room;
}

protocol::Room Launcher::make_room(std::size_t result_bytes, std::size_t image_bytes) {
  const protocol::Room room{std::max(room_.result, std::bit_ceil(result_bytes)),
                            std::max(room_.image, std::bit_ceil(image_bytes))};
  if (room != room_) map_room(room);
  return room;
}

std::unique_ptr<Worker> Launcher::fork_worker(std::size_t most_printed_bytes) {
  auto [ours, theirs] = socket_pair();
  PrintLog log(most_printed_bytes);
  protocol::send_descriptors(control_->get(), std::array{theirs.get(), log.write_end()});
  return std::make_unique<Worker>(std::move(ours), std::move(log), *log_);
}

void end_launchers_on_interrupt() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, end_launchers_and_die) == SIG_IGN && number == SIGHUP)
      std::signal(number, SIG_IGN);  // nohup
  }
}

}  // namespace fp4check
