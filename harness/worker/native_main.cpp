// The worker for a shared library that exports kernel.h. Usage: worker LIBRARY
#include "harness/worker/library_hooks.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const fp4check::worker::Hooks hooks = fp4check::worker::library_hooks(argv[1]);
  fp4check_worker_main(&hooks);
}
