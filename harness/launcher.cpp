#include "harness/launcher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <memory>

#include "reference/errors.hpp"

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

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array ends{-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<std::string> environment_for(const std::string& gpu) {
  const std::string setting = "CUDA_VISIBLE_DEVICES=";
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (gpu.empty() || !std::string_view(*variable).starts_with(setting)) variables.emplace_back(*variable);
  }
  if (!gpu.empty()) variables.push_back(setting + gpu);
  return variables;
}

std::vector<char*> null_terminated(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

// `descriptors` become 1, 2, 3 and so on.
pid_t spawn(const std::vector<std::string>& command, const std::vector<std::string>& environment,
            const std::vector<int>& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::vector<Descriptor> clear_of_targets;
  for (const int descriptor : descriptors) {
    clear_of_targets.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, descriptors.size() + 1));
    posix_spawn_file_actions_adddup2(&actions, clear_of_targets.back().get(),
                                     static_cast<int>(clear_of_targets.size()));
  }
  // A group of its own keeps Ctrl-C from killing the launcher before it has cleaned up.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const int error = posix_spawnp(&process, command[0].c_str(), &actions, &attributes, null_terminated(command).data(),
                                 null_terminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start " + command[0], error);
  return process;
}

}  // namespace

Descriptor::Descriptor(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0) fail("cannot open a channel to the worker");
}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

PrintLog::PrintLog() : file_(memfd_create("fp4check-log", MFD_CLOEXEC)) { fcntl(file_.get(), F_SETFL, O_APPEND); }

std::string PrintLog::take(std::size_t most) const {
  struct stat status{};
  if (fstat(file_.get(), &status) != 0 || status.st_size == 0) return {};
  std::string text(std::min<std::size_t>(status.st_size, most), '\0');
  const ssize_t got = pread(file_.get(), text.data(), text.size(), status.st_size - std::ssize(text));
  text.resize(std::max<ssize_t>(got, 0));
  [[maybe_unused]] const int emptied = ftruncate(file_.get(), 0);
  return text;
}

Worker::~Worker() {
  while (process_ == 0 && receive(0)) {  // A spare worker's id is still unread.
  }
  if (process_ > 0) kill(process_, SIGKILL);
}

void Worker::send(const protocol::Request& request) const {
  protocol::send_message(socket_.get(), &request, sizeof request);  // If it is gone, receive says so.
}

std::optional<protocol::Reply> Worker::receive(double seconds) {
  if (!protocol::await_message(socket_.get(), seconds)) return std::nullopt;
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

Launcher::Launcher(const std::vector<std::string>& command, const std::string& gpu) {
  const Descriptor memory(memfd_create("fp4check-calls", MFD_CLOEXEC));
  if (ftruncate(memory.get(), protocol::kSharedBytes) != 0) fail("cannot size the shared memory");
  auto [ours, theirs] = socket_pair();
  void* mapped =
      mmap(nullptr, protocol::kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, memory.get(), 0);
  if (mapped == MAP_FAILED) fail("cannot map the shared memory");
  shared_.reset(static_cast<std::uint8_t*>(mapped));
  static_assert(protocol::kControlFd == 3 && protocol::kSharedFd == 4);
  process_ = spawn(command, environment_for(gpu), {log_.descriptor(), log_.descriptor(), theirs.get(), memory.get()});
  replace_live(0, process_);
  control_.emplace(std::move(ours));
}

Launcher::~Launcher() {
  control_.reset();
  end_launcher(process_);
  replace_live(process_, 0);
}

void Launcher::Unmap::operator()(std::uint8_t* memory) const { munmap(memory, protocol::kSharedBytes); }

std::unique_ptr<Worker> Launcher::fork_worker() const {
  auto [ours, theirs] = socket_pair();
  PrintLog log;
  protocol::send_descriptors(control_->get(), std::array{theirs.get(), log.descriptor()});
  return std::make_unique<Worker>(std::move(ours), std::move(log));
}

void end_launchers_on_interrupt() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, end_launchers_and_die) == SIG_IGN && number == SIGHUP)
      std::signal(number, SIG_IGN);  // nohup
  }
}

}  // namespace fp4check
