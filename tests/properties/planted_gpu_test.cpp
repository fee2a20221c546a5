#include "tests/properties/planted_suite.hpp"

namespace fp4check::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(Gpu, Fault, ::testing::ValuesIn(planted_kernels(DeviceKind::kCuda, true)),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Gpu, SoundKernel, ::testing::ValuesIn(planted_kernels(DeviceKind::kCuda, false)),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace fp4check::testing
