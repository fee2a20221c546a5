// A folder of a test's own, which also holds its build cache and its temporary files.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <thread>

#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "harness/build/kernel_build.hpp"

namespace fp4check {

class Workspace : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = std::filesystem::temp_directory_path() / "fp4check-test-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    root = name;
    std::filesystem::create_directory(root / "tmp");
    set_variable("TMPDIR", root / "tmp");
    set_variable("FP4CHECK_CACHE", root / "the \"cache's\" $folder");
  }

  void TearDown() override {
    for (const auto& [name, value] : saved_) {
      value.empty() ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), 1);
    }
    std::filesystem::remove_all(root);
  }

  void set_variable(const char* name, const std::string& value) {
    saved_.emplace(name, environment_variable(name));
    setenv(name, value.c_str(), 1);
  }

  std::filesystem::path write(const std::filesystem::path& name, std::string_view text) const {
    write_file_atomically(root / name, text);
    return root / name;
  }

  // The deadline is only there to end a test that fails.
  static bool eventually(const std::function<bool()>& condition) {
    for (int tries = 0; tries < 6000 && !condition(); ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return condition();
  }

  std::filesystem::path root;
  BuildOptions options{.support_dir = std::filesystem::canonical("/proc/self/exe").parent_path() / "../lib/fp4check",
                       .gpu_architecture = 90};

 private:
  std::map<std::string, std::string> saved_;
};

}  // namespace fp4check
