// Runs every sm_90 form in the emulator and on the GPU. FP4CHECK_RECORD=DIR keeps the GPU's side for recorded_test.cpp.
#include <gtest/gtest.h>

#include <cstdlib>
#include <exception>

#include "tests/ptx/emulator/instructions/forms.hpp"

namespace fp4check::testing {
namespace {

constexpr std::size_t kFormsPerModule = 24;  // Starting the driver's compiler costs more than compiling one form.

class HardwareRun {
 public:
  explicit HardwareRun(std::span<const Form> forms) : forms_(forms), outputs_(forms.size()), errors_(forms.size()) {
    std::vector<std::span<const Form>> batches, bodies;
    for (std::size_t first = 0, end = 0; first < forms.size(); first = end) {
      const bool shares = forms[end++].single_instruction;
      while (shares && end < forms.size() && end - first < kFormsPerModule && forms[end].single_instruction) ++end;
      (shares ? batches : bodies).push_back(forms.subspan(first, end - first));
    }
    // A fault spoils the context for every later launch, so the forms that cannot fault go first.
    in_parallel(batches.size(), [&](std::size_t i) { run(batches[i]); });
    in_parallel(bodies.size(), [&](std::size_t i) { run(bodies[i]); });
  }

  std::span<const Bytes> outputs() const { return outputs_; }

  std::string compare(const Form& form) const {
    const std::size_t i = &form - forms_.data();
    if (outputs_[i].empty()) return "did not run on the GPU: " + errors_[i];
    return compare_with_hardware(form, emulate(probe_of(form)), outputs_[i]);
  }

 private:
  void run(std::span<const Form> batch) {
    try {
      const Bytes output = run_on_gpu(probe_of(batch));
      const std::uint8_t* next = output.data();
      for (const Form& form : batch) {
        outputs_[&form - forms_.data()].assign(next, next + output_bytes(form));
        next += output_bytes(form);
      }
    } catch (const std::exception& error) {
      if (batch.size() == 1) {
        errors_[batch.data() - forms_.data()] = error.what();
        return;
      }
      for (const Form& form : batch) run({&form, 1});
    }
  }

  std::span<const Form> forms_;
  std::vector<Bytes> outputs_;
  std::vector<std::string> errors_;
};

TEST(EmulatedInstructions, MatchTheGpu) {
  const HardwareRun hardware(sm90_forms());
  if (const char* directory = std::getenv("FP4CHECK_RECORD")) write_recording(directory, hardware.outputs());
  const auto complaints = check_each(sm90_forms(), [&](const Form& form) { return hardware.compare(form); });
  for (const std::string& complaint : complaints) ADD_FAILURE() << complaint;
  EXPECT_EQ(complaints.size(), 0U) << "of " << sm90_forms().size() << " forms";
}

}  // namespace
}  // namespace fp4check::testing
