// Runs nvcc with the front end of the chip that a source was written for and the back end of the device at hand.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/subprocess.hpp"

namespace fp4check {

// From $CUDA_HOME/bin, $CUDA_PATH/bin, PATH or /usr/local/cuda/bin. Throws CannotCheck when there is none.
[[nodiscard]] std::string find_nvcc();

// The stand-in's work on nvcc's arguments. With no device (0) the code is built for the newest chip that is asked for.
// The calling executable must pass a call under a back-end tool's name to run_back_end_tool.
[[nodiscard]] CommandResult run_nvcc(std::vector<std::string> words, int gpu_architecture);

// The same for the emulator: PTX for that chip, such as 100a, in place of all that the arguments ask for.
[[nodiscard]] CommandResult run_nvcc_for_ptx(std::vector<std::string> words, const std::string& chip);

// nvcc's steps that name the chip: ptxas, fatbinary and nvlink.
[[nodiscard]] bool is_back_end_tool(std::string_view name);

// Runs the real tool for the device, after lowering any PTX file among its arguments.
[[nodiscard]] CommandResult run_back_end_tool(const std::string& name, std::vector<std::string> words,
                                              int gpu_architecture);

// Also logs what was rewritten.
void lower_ptx_file(const std::string& input, const std::string& output, int gpu_architecture);

}  // namespace fp4check
