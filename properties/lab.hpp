// Runs cases on a kernel and judges what comes back.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/machine.hpp"
#include "harness/runner.hpp"
#include "reference/error_bound.hpp"
#include "reference/rms_limit.hpp"

namespace fp4check {

enum class Symptom : std::uint8_t { kNone, kWrongOutput, kStrayWrite, kCrash, kHang, kRefusal, kError, kSanitizer };

// These cost a worker.
constexpr bool is_fatal(Symptom symptom) { return symptom == Symptom::kCrash || symptom == Symptom::kHang; }

// All of a call's work that needs no kernel, so that other threads can do it ahead.
struct PreparedCall {
  Image image;
  std::vector<Allowance> allowances;
  OutputBits output_poison = 0;
  bool poison_is_nan = false;
  bool is_evidence = false;  // Some output has a bound narrower than its answer, or a limit rules out zeros.
  std::vector<RmsLimit> limits;
};

struct Trial {
  Symptom symptom = Symptom::kNone;
  std::size_t call = 0;  // The one that failed, or the last.
  std::int64_t lap = 0;  // Of the case's repeats.
  Observation observation;
  std::vector<Allowance> allowances;  // Kept when the call failed.
  std::vector<std::int64_t> wrong;    // Indices of outputs.
  bool wrote_outputs = false;
  std::int64_t work = 0;  // Of the emulator, in all its calls.

  bool failed() const { return symptom != Symptom::kNone; }
  // By the emulator. It is neither a failure nor evidence.
  bool was_given_up() const { return observation.ending == Ending::kGivenUp; }
};

class Deadline {
 public:
  explicit Deadline(double seconds) : seconds_(seconds) {}
  bool passed() const { return stopwatch_.seconds() > seconds_; }

 private:
  Stopwatch stopwatch_;
  double seconds_;
};

class Lab {
 public:
  Lab(Runner& runner, Contract contract) : runner_(runner), contract_(std::move(contract)) {}

  const Contract& contract() const { return contract_; }
  Protocol protocol() const { return runner_.source().protocol; }
  std::optional<Sanitizer> sanitizer() const { return runner_.sanitizer(); }
  bool is_emulated() const { return runner_.source().emulated.has_value(); }
  bool on_gpu() const { return contract_.device == DeviceKind::kCuda; }

  // Safe on any thread.
  [[nodiscard]] PreparedCall prepare(const Call& call, int threads) const;

  // Each of these stops at the first call that fails.
  Trial run(std::span<const PreparedCall> calls, std::int64_t repeats, Isolation isolation);
  Trial run(const Case& sequence, Isolation isolation);
  Trial run(const Case& sequence) { return run(sequence, isolation_); }
  Trial run(const Call& call);

  // Makes a call whose memory was edited, so that no answer is known.
  Observation observe(const Image& image);

  // Throws DeviceLost if a failure could be the GPU's own.
  void require_working_device() { runner_.require_working_device(); }

  // How far experiments are kept from earlier calls. It rises once a kernel is known to have a memory.
  Isolation isolation() const { return isolation_; }
  void set_isolation(Isolation isolation) { isolation_ = isolation; }
  void set_impatient(bool impatient) { impatient_ = impatient; }

 private:
  friend class Experiments;

  std::optional<Observation> make_call(const Image& image);

  Runner& runner_;
  Contract contract_;
  Isolation isolation_ = Isolation::kNone;
  bool impatient_ = false;
  bool experimenting_ = false;
};

// While this lives, a call that cannot be made here (its path does not build, say) counts as one that shows nothing.
// Afterwards the lab runs as it did before. For `impatient`, see Runner::call.
class Experiments {
 public:
  Experiments(Lab& lab, bool impatient) : lab_(lab), isolation_(lab.isolation_) {
    lab.impatient_ = impatient;
    lab.experimenting_ = true;
  }
  Experiments(const Experiments&) = delete;
  Experiments& operator=(const Experiments&) = delete;
  ~Experiments() {
    lab_.impatient_ = lab_.experimenting_ = false;
    lab_.isolation_ = isolation_;
  }

 private:
  Lab& lab_;
  Isolation isolation_;
};

// The part of a contract that a kernel of this protocol can be asked for at all.
[[nodiscard]] Contract expressible_part(Contract contract, Protocol protocol);

}  // namespace fp4check
