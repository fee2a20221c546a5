// Flags in, exit status out.
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <limits>

#include "base/machine.hpp"
#include "base/refusals.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "harness/process/launcher.hpp"

namespace fp4check::cli {

CommandMaker FP4CHECK_COMMANDS;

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

ExitStatus parse_and_run(int argc, char** argv) {
  CLI::App app("Tells whether a block-scaled FP4 kernel is right.", "fp4check");
  app.set_version_flag("--version", "fp4check " FP4CHECK_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 passed, 1 a finding inside the contract, 2 bad usage or input, 3 could not check.\n"
      "Example: fp4check check examples/buggy_kernel.cpp");
  std::vector<Command> commands;
  for (CommandMaker* make : {FP4CHECK_COMMANDS}) commands.push_back(make(app));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::kPassed;
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    fail("{}. See fp4check {}--help", error.what(), command);
  }
  for (const auto& [flags, run] : commands) {
    if (flags->parsed()) return run();
  }
  throw InputError("give a command, as in fp4check check my_kernel.cu. See fp4check --help");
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
    const cli::ExitStatus status = cli::parse_and_run(argc, argv);
    cli::require_all_printed();
    return static_cast<int>(status);
  } catch (const InputError& error) {
    return cli::complain(error, cli::ExitStatus::kBadInput);
  } catch (const std::exception& error) {
    return cli::complain(error, cli::ExitStatus::kCouldNotCheck);
  }
}
