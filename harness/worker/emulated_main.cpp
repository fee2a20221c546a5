// The worker for a library whose CUDA runtime is the emulator's stand-in. Usage: worker-emulated LIBRARY ARCHITECTURE
#include <string>

#include "harness/worker/emulated_device.hpp"
#include "harness/worker/library_hooks.hpp"
#include "ptx/emulator/runtime/runtime.hpp"

namespace {

std::string reword(const std::string& error) {
  constexpr std::string_view kUndefined = "undefined symbol: ";
  const std::size_t at = error.find(kUndefined);
  const std::string symbol = at == error.npos ? "" : error.substr(at + kUndefined.size());
  if (!symbol.starts_with("cu") && !symbol.starts_with("__cuda")) return error;
  return "the emulator has no stand-in for " + symbol + ", which its host code calls";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  fp4check::ptx::emulator::the_runtime().programs.architecture = std::stoi(argv[2]);
  fp4check_worker_replace_gpu(fp4check::worker::open_emulated_device);
  const fp4check::worker::Hooks hooks = fp4check::worker::library_hooks(argv[1], reword);
  fp4check_worker_main(&hooks);
}
