// The worker for a library whose CUDA runtime is the emulator's stand-in. Usage: worker-emulated LIBRARY ARCHITECTURE
#include <string>

#include "harness/worker/emulated_device.hpp"
#include "harness/worker/library_hooks.hpp"
#include "harness/worker/missing_functions.hpp"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  fp4check_emulate(std::stoi(argv[2]));
  const fp4check::worker::Hooks hooks =
      fp4check::worker::library_hooks(argv[1], fp4check::worker::supply_missing_function);
  fp4check_worker_main(&hooks);
}
