// Compares the emulator with what hardware_gpu_test.cpp recorded on an H100. A digest only says that a form differs:
// FP4CHECK_RECORDED_OUTPUTS=outputs.bin shows where. Changing a form or the operands calls for a new recording.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "tests/ptx/emulator/digests.hpp"
#include "tests/ptx/emulator/instructions/forms.hpp"
#include "tests/ptx/emulator/instructions/warp_probe.hpp"
#include "tests/support/checkout.hpp"

namespace fp4check::testing {
namespace {

std::vector<std::string> check_outputs(const std::string& path) {
  const auto recorded = read_outputs(path);
  return check_each(sm90_forms(), [&](const Form& form) -> std::string {
    if (!recorded.contains(form.name)) return "is not in " + path;
    return compare_with_hardware(form, emulate(probe_of(form)), recorded.at(form.name));
  });
}

std::vector<std::string> check_digests(const std::string& path) {
  const auto recorded = read_digests(path);
  return check_each(sm90_forms(), [&](const Form& form) -> std::string {
    const Bytes output = emulate(probe_of(form));
    if (form.approximation) return compare_with_maths(form, output, "emulator");
    if (!recorded.contains(form.name)) return "is not in " + path;
    return digest(form, output) == recorded.at(form.name) ? "" : "the digest differs from the H100's";
  });
}

const Form& form_named(const std::string& name) {
  return sm90_forms().at(std::ranges::find(sm90_forms(), name, &Form::name) - sm90_forms().begin());
}

TEST(EmulatedInstructions, MatchTheRecordedH100) {
  const char* outputs = std::getenv("FP4CHECK_RECORDED_OUTPUTS");
  const std::string digests = path_in_checkout("tests/ptx/emulator/instructions/h100.tsv");
  const auto complaints = outputs != nullptr ? check_outputs(outputs) : check_digests(digests);
  for (const std::string& complaint : complaints) ADD_FAILURE() << complaint;
  EXPECT_EQ(complaints.size(), 0U) << "of " << sm90_forms().size() << " forms";
}

TEST(InstructionForms, UseEveryRowOfTheEmulatorsTable) {
  std::vector<std::string> modules = async_unit_modules();
  for (const auto* forms : {&sm90_forms(), &blackwell_forms()}) {
    for (const Form& form : *forms) modules.push_back(module_of({&form, 1}));
  }
  for (const auto& instructions : {matrix_move_instructions(), mma_instructions()}) {
    for (const std::string& instruction : instructions) modules.push_back(warp_module(instruction));
  }
  for (const std::string& row : table_rows_not_used_by(modules)) ADD_FAILURE() << "No form uses " << row;
}

TEST(InstructionForms, HaveDistinctNames) {
  std::set<std::string> names;
  for (const Form& form : sm90_forms()) EXPECT_TRUE(names.insert(form.name).second) << form.name;
}

TEST(InstructionComparison, ForgivesANanPayloadOnlyInF64) {
  for (const bool f64 : {false, true}) {
    const Form& form = form_named(f64 ? "add.rn.f64" : "add.rn.f32");
    const Bytes nans(output_bytes(form), 0xFF);
    Bytes other = nans;
    other[0] = 0;
    EXPECT_EQ(compare_with_hardware(form, nans, other).empty(), f64);
    EXPECT_EQ(digest(form, nans) == digest(form, other), f64);
    EXPECT_NE(compare_with_hardware(form, nans, Bytes(nans.size())), "");
  }
}

TEST(InstructionComparison, RejectsAnApproximationThatIsAlwaysZeroOrNan) {
  for (const Form& form : sm90_forms()) {
    if (!form.approximation || form.tuples > 4096) continue;
    EXPECT_NE(compare_with_maths(form, Bytes(output_bytes(form), 0), "zeros"), "") << form.name;
    EXPECT_NE(compare_with_maths(form, Bytes(output_bytes(form), 0xFF), "NaNs"), "") << form.name;
  }
}

}  // namespace
}  // namespace fp4check::testing
