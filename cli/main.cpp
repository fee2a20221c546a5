// Flags in, exit status out.
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <limits>

#include "base/errors.hpp"
#include "base/machine.hpp"
#include "base/text.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "harness/process/launcher.hpp"

namespace fp4check::cli {
namespace {

// Large cases come and go by the dozen, and fresh pages from the system cost more than filling them does.
void keep_freed_memory() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
}

// A file that is opened later would take a closed stream's number, and get its text. Writes to this stand-in fail.
void reserve_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int complain(const std::exception& error, ExitStatus status) {
  std::fputs(
      ("fp4check: " + printable(status == ExitStatus::kBadInput ? error.what() : with_memory_limits(error)) + "\n")
          .c_str(),
      stderr);
  return static_cast<int>(status);
}

}  // namespace
}  // namespace fp4check::cli

int main(int argc, char** argv) {
  using namespace fp4check;
  cli::reserve_closed_streams();
  cli::keep_freed_memory();
  end_launchers_on_interrupt();
  std::signal(SIGXFSZ, SIG_IGN);  // A write past a size limit then fails like one to a full disk.
  try {
    cli::Options options;
    const cli::Subcommand command = cli::parse_flags(argc, argv, options);
    const cli::ExitStatus status = command == nullptr ? cli::ExitStatus::kPassed : command(options);
    cli::require_all_printed(options);
    return static_cast<int>(status);
  } catch (const InputError& error) {
    return cli::complain(error, cli::ExitStatus::kBadInput);
  } catch (const std::exception& error) {
    return cli::complain(error, cli::ExitStatus::kCouldNotCheck);
  }
}
