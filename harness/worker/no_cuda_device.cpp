#include "base/errors.hpp"
#include "harness/worker/device.hpp"
#include "harness/worker/timer.hpp"
#include "harness/worker/tracing.hpp"

namespace fp4check::worker {
namespace {

[[noreturn]] void lack_toolkit() {
  throw CannotCheck("this fp4check was built without the CUDA Toolkit; install the toolkit and build it again");
}

}  // namespace

std::unique_ptr<Device> open_cuda_device() { lack_toolkit(); }
std::unique_ptr<Timer> make_cuda_timer() { lack_toolkit(); }
void watch_launches() { lack_toolkit(); }

}  // namespace fp4check::worker
