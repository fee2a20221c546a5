// The tests that every planted kernel goes through. Each device instantiates them with its own.
#pragma once

#include <gtest/gtest.h>

#include "tests/support/kernels.hpp"

namespace fp4check::testing {

class Fault : public ::testing::TestWithParam<Planted> {};
class SoundKernel : public ::testing::TestWithParam<Planted> {};

}  // namespace fp4check::testing
