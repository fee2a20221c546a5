// Runs each probe in the emulator and on a Hopper card. FP4CHECK_RECORD=DIR adds the card's digests to hopper.tsv
// there, and keeps both outputs of those that differ.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "tests/ptx/emulator/digests.hpp"
#include "tests/ptx/emulator/hopper/probes.hpp"

namespace fp4check::testing {
namespace {

using Bytes = std::vector<std::uint8_t>;

std::string differences(const Bytes& emulated, const Bytes& hardware) {
  std::size_t count = 0;
  std::string examples;
  for (std::size_t at = 0; at < emulated.size(); at += 4) {
    std::uint32_t ours = 0, theirs = 0;
    std::memcpy(&ours, &emulated[at], 4);
    std::memcpy(&theirs, &hardware[at], 4);
    if (ours != theirs && ++count <= 3)
      examples += fmt::format("; word {} is {:08x} in the emulator and {:08x} on the card", at / 4, ours, theirs);
  }
  return count == 0 ? "" : fmt::format("{} of {} words differ{}", count, emulated.size() / 4, examples);
}

// A difference is a line with the name and the sizes, and then the input, the emulator's output and the card's.
void record(const NamedProbe& named, const Bytes& emulated, const Bytes& hardware) {
  const char* directory = std::getenv("FP4CHECK_RECORD");
  if (directory == nullptr) return;
  std::filesystem::create_directories(directory);
  std::ofstream(std::filesystem::path(directory) / "hopper.tsv", std::ios::app)
      << named.name << '\t' << digest_of(hardware) << '\n';
  if (emulated == hardware) return;
  std::ofstream file(std::filesystem::path(directory) / "hopper_differences.bin", std::ios::binary | std::ios::app);
  file << named.name << '\t' << named.probe.input.size() << '\t' << emulated.size() << '\n';
  for (const Bytes* bytes : {&named.probe.input, &emulated, &hardware})
    file.write(reinterpret_cast<const char*>(bytes->data()), std::ssize(*bytes));
}

void expect_same_bits(const std::vector<NamedProbe>& probes) {
  for (const NamedProbe& named : probes) {
    SCOPED_TRACE(named.name);
    const Bytes emulated = emulate(named.probe);
    const Bytes hardware = run_on_gpu(named.probe);
    EXPECT_EQ(differences(emulated, hardware), "");
    record(named, emulated, hardware);
  }
}

TEST(EmulatedHopper, MultipliesAsTheCardDoes) { expect_same_bits(matrix_probes()); }

TEST(EmulatedHopper, CopiesAsTheCardDoes) { expect_same_bits(copy_probes()); }

}  // namespace
}  // namespace fp4check::testing
