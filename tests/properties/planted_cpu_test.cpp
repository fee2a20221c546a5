#include "tests/properties/planted_suite.hpp"

namespace fp4check::testing {
namespace {

INSTANTIATE_TEST_SUITE_P(Cpu, Fault, ::testing::ValuesIn(planted_kernels(DeviceKind::kCpu, true)),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cpu, SoundKernel, ::testing::ValuesIn(planted_kernels(DeviceKind::kCpu, false)),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace fp4check::testing
