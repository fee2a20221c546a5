// A command is one file in commands/, which defines a CommandMaker, and its name in CMakeLists.txt.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "cli/output.hpp"

namespace fp4check::cli {

struct Command {
  const CLI::App* flags;
  std::function<ExitStatus()> run;  // Called once its flags are parsed, if the user chose it.
};

// Adds the command and its flags to the command line.
using CommandMaker = Command(CLI::App& app);

}  // namespace fp4check::cli
