#include <gtest/gtest.h>

#include <fp4check/testing.hpp>

TEST(Kernel, Sound) { EXPECT_TRUE(fp4check::passes(SOUND_KERNEL)); }

TEST(Kernel, Buggy) { EXPECT_TRUE(fp4check::passes(BUGGY_KERNEL, {"--fail-fast"})); }
