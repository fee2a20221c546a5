#include "harness/worker/device.hpp"
#include "reference/errors.hpp"

namespace fp4check::worker {

std::unique_ptr<Device> open_cuda_device() {
  throw CannotCheck("this fp4check was built without the CUDA Toolkit; install the toolkit and build it again");
}

}  // namespace fp4check::worker
