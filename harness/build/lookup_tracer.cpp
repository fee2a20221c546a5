// A seccomp filter stops the program at the system calls that name a path, and ptrace reads their arguments.
#include "harness/build/lookup_tracer.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "base/errors.hpp"
#include "base/subprocess.hpp"

namespace fp4check {
namespace {

struct LookupCall {
  std::uint32_t number;
  bool takes_folder;          // Its path comes second, after a folder's descriptor.
  bool takes_access = false;  // The flags of open() follow its path.
};

constexpr LookupCall kLookupCalls[] = {
    {SYS_openat, true, true}, {SYS_openat2, true},   {SYS_newfstatat, true},
    {SYS_statx, true},        {SYS_faccessat, true}, {SYS_faccessat2, true},
    {SYS_readlinkat, true},   {SYS_execveat, true},  {SYS_execve, false},
#ifdef __x86_64__
    {SYS_open, false, true},  {SYS_stat, false},     {SYS_lstat, false},
    {SYS_access, false},      {SYS_readlink, false},
#endif
};

struct SystemCall {
  std::uint64_t number;
  std::array<std::uint64_t, 3> arguments;
};

SystemCall system_call_in(const user_regs_struct& registers) {
#ifdef __x86_64__
  return {registers.orig_rax, {registers.rdi, registers.rsi, registers.rdx}};
#else  // AArch64
  return {registers.regs[8], {registers.regs[0], registers.regs[1], registers.regs[2]}};
#endif
}

void stop_at_lookups() {
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const LookupCall& call : kLookupCalls) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call.number, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
  prctl(PR_SET_SECCOMP, static_cast<long>(SECCOMP_MODE_FILTER), &program);
}

// False if the stopped process could not be read.
bool report_lookup(pid_t process, const LookupHandler& on_lookup) {
  user_regs_struct registers{};
  iovec register_span{&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, process, static_cast<long>(NT_PRSTATUS), &register_span) != 0) return false;
  const auto [number, arguments] = system_call_in(registers);
  const LookupCall* call = std::ranges::find(kLookupCalls, number, &LookupCall::number);
  if (call == std::end(kLookupCalls)) return false;
  const std::size_t path_at = call->takes_folder ? 1 : 0;
  if (call->takes_access && (arguments[path_at + 1] & (O_WRONLY | O_CREAT)) != 0) return true;

  // In two parts, since the page after the path may not be mapped.
  std::array<char, PATH_MAX + 1> path{};
  const std::uint64_t address = arguments[path_at];
  const std::size_t first_part = PATH_MAX - address % PATH_MAX;
  const iovec local{path.data(), PATH_MAX};
  const std::array remote{iovec{reinterpret_cast<void*>(address), first_part},
                          iovec{reinterpret_cast<void*>(address + first_part), PATH_MAX - first_part}};
  if (process_vm_readv(process, &local, 1, remote.data(), remote.size(), 0) < 0) return address == 0;
  if (path[0] == '\0') return true;  // It asks about a file that is open already.

  std::filesystem::path folder;
  std::error_code error;
  if (path[0] != '/') {
    const int descriptor = call->takes_folder ? static_cast<int>(arguments[0]) : AT_FDCWD;
    const std::string link = descriptor == AT_FDCWD ? "cwd" : fmt::format("fd/{}", descriptor);
    folder = std::filesystem::read_symlink(fmt::format("/proc/{}/{}", process, link), error);
  }
  if (!error) on_lookup(folder, path.data());
  return !error;
}

}  // namespace

TracedRun trace_lookups(const std::vector<std::string>& words, const LookupHandler& on_lookup) {
  const std::vector<char*> word_pointers = word_pointers_of(words);
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0 && raise(SIGSTOP) == 0) stop_at_lookups();
    execvp(word_pointers[0], word_pointers.data());
    fmt::print(stderr, "cannot run {}: {}\n", words[0], std::strerror(errno));
    _exit(EXIT_FAILURE);
  }

  constexpr long kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                            PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
  bool saw_any = false;
  bool missed_any = false;
  while (true) {
    int status = 0;
    const pid_t process = child < 0 ? child : waitpid(-1, &status, __WALL);
    if (process < 0) throw CannotCheck(fmt::format("cannot run {}: {}", words[0], std::strerror(errno)));
    if (!WIFSTOPPED(status)) {
      if (process == child) return {.status = shell_status(status), .is_complete = saw_any && !missed_any};
      continue;
    }
    const int event = status >> 16;
    const bool has_started = WSTOPSIG(status) == SIGSTOP;  // Each new process stops once.
    if (has_started) ptrace(PTRACE_SETOPTIONS, process, nullptr, kOptions);
    if (event == PTRACE_EVENT_SECCOMP) (report_lookup(process, on_lookup) ? saw_any : missed_any) = true;
    ptrace(PTRACE_CONT, process, nullptr, event != 0 || has_started ? 0L : WSTOPSIG(status));
  }
}

}  // namespace fp4check
