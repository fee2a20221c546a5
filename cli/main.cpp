// Flags in, exit status out.
#include <malloc.h>

#include <csignal>
#include <cstdio>
#include <limits>

#include "cli/options.hpp"
#include "harness/launcher.hpp"
#include "harness/text.hpp"
#include "reference/errors.hpp"

namespace fp4check::cli {
namespace {

// Large cases come and go by the dozen, and fresh pages from the system cost more than filling them does.
void keep_freed_memory() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
}

int complain(const std::exception& error, ExitStatus status) {
  std::fputs(("fp4check: " + printable(error.what()) + "\n").c_str(), stderr);
  return static_cast<int>(status);
}

}  // namespace
}  // namespace fp4check::cli

int main(int argc, char** argv) {
  using namespace fp4check;
  cli::keep_freed_memory();
  end_launchers_on_interrupt();
  std::signal(SIGXFSZ, SIG_IGN);  // A write past a size limit then fails like one to a full disk.
  try {
    cli::Options options;
    const cli::Subcommand command = cli::parse_flags(argc, argv, options);
    return command == nullptr ? 0 : static_cast<int>(command(options));
  } catch (const InputError& error) {
    return cli::complain(error, cli::ExitStatus::kBadInput);
  } catch (const std::exception& error) {
    return cli::complain(error, cli::ExitStatus::kCouldNotCheck);
  }
}
