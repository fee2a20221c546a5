// What each library of planted kernels offers to the stubs that stand for them.
#pragma once

#include <fp4check/kernel.h>

#include <functional>
#include <string>
#include <string_view>

namespace fp4check::planted {

struct Entry {
  std::string contract;
  std::function<int(const fp4check_gemv_args&)> gemv;
};

// These throw std::invalid_argument on an unknown name.
[[gnu::visibility("default")]] Entry find_cpu_kernel(std::string_view name);
[[gnu::visibility("default")]] Entry find_cuda_kernel(std::string_view name);

}  // namespace fp4check::planted
