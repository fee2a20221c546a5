// Runs cases on a kernel and judges what comes back.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "base/machine.hpp"
#include "harness/process/runner.hpp"
#include "properties/shape_budget.hpp"
#include "reference/bounds/error_bound.hpp"
#include "reference/bounds/rms_limit.hpp"

namespace fp4check {

enum class Symptom : std::uint8_t { kNone, kWrongOutput, kStrayWrite, kCrash, kHang, kRefusal, kError, kSanitizer };

// These symptoms end the worker process.
constexpr bool is_fatal(Symptom symptom) { return symptom == Symptom::kCrash || symptom == Symptom::kHang; }

struct Trial;
// Removes from a failed trial those failures that the known faults predict.
using Excuse = std::function<void(Trial&)>;
using Excuser = std::function<Excuse(const Call&)>;

// All of a call's work that needs no kernel, so that other threads can do it ahead.
struct PreparedCall {
  Image image;
  std::vector<Allowance> allowances;
  OutputBits output_poison = 0;
  bool poison_is_nan = false;
  bool is_evidence = false;  // Some output has a bound narrower than its answer, or a limit rules out zeros.
  std::vector<RmsLimit> limits;
  Excuse excuse;
};

struct Trial {
  Symptom symptom = Symptom::kNone;
  std::size_t call = 0;  // The one that failed, or the last.
  std::int64_t lap = 0;  // Which of the case's repeats it was in.
  Observation observation;
  std::vector<Allowance> allowances;  // Kept when the call failed.
  std::vector<std::int64_t> wrong;    // Indices of outputs.
  bool wrote_outputs = false;
  bool was_excused = false;  // Some call failed, just as a known fault's model predicts.
  std::int64_t work = 0;     // That the emulator counted over all the calls.

  bool failed() const { return symptom != Symptom::kNone; }
  // Whether that output came back, and not from blocks that the emulator left out.
  bool has_judged(std::int64_t index) const;
  // The emulator gave the call up as too much work, which is neither a failure nor a pass.
  bool was_given_up() const { return observation.ending == Ending::kGivenUp; }
};

class Judge {
 public:
  Judge(Runner& runner, Contract contract);

  const Contract& contract() const { return contract_; }
  // The same, with just the output type that the kernel returns for these formats, if it picks its own.
  const Contract& contract_for(const Formats& formats) const;
  const Device& device() const { return runner_.device(); }
  const Convention& convention() const { return runner_.source().convention; }
  std::optional<Sanitizer> sanitizer() const { return runner_.sanitizer(); }

  // Safe on any thread. The call has no excuse.
  [[nodiscard]] PreparedCall prepare(const Call& call, int threads) const;

  // For an experiment, with the excuse of the faults that are known to it.
  [[nodiscard]] PreparedCall prepare_experiment(const Call& call) const;

  // Each of these stops at the first call that fails.
  Trial run(std::span<const PreparedCall> calls, std::int64_t repeats, Isolation isolation);
  Trial run(const Case& sequence, Isolation isolation);
  Trial run(const Case& sequence) { return run(sequence, isolation_); }
  Trial run(const Call& call);

  // Makes a call whose memory was edited, so that no answer is known.
  Observation observe(const Image& image);

  // The comparisons that the kernel's host code makes in a call.
  Trace trace(const Call& call);
  // Runs the case in a new process, in which the emulator's allocations begin as zeros.
  Trial run_with_cleared_allocations(const Case& sequence);

  // Throws DeviceLost if a failure could be the GPU's own.
  void require_working_device() { runner_.require_working_device(); }

  // How far experiments are kept from earlier calls. It rises once a kernel is known to have a memory.
  Isolation isolation() const { return isolation_; }
  void set_isolation(Isolation isolation) { isolation_ = isolation; }
  void set_impatient(bool impatient) { mode_.is_impatient = impatient; }
  // While this is set, the emulator gives up no call for its work.
  void set_unhurried(bool unhurried) { runner_.set_unhurried(unhurried); }

  // All calls so far, counted by their kind and size and never timed, so that no verdict depends on the machine's load.
  // One unit takes a recent machine about a second.
  double work() const { return work_; }

  // A new shape may cost far more than that. Experiments ask before they use one.
  bool compiles_for_each_shape() { return shapes_.is_tight(*this); }
  bool affords(const Shape& shape, const Formats& formats) { return shapes_.affords(*this, shape, formats); }
  ShapeBudget& shapes() { return shapes_; }

 private:
  friend class Experiments;

  struct Mode {
    bool is_experiment = false, is_impatient = false;
    Excuser excuser;
  };

  void begin_case(Isolation isolation);
  std::optional<Observation> make_call(const Image& image);

  Runner& runner_;
  Contract contract_;
  std::map<OutputType, Contract> contracts_by_output_;
  ShapeBudget shapes_;
  Isolation isolation_ = Isolation::kNone;
  Mode mode_;
  double work_ = 0;
};

class WorkLimit {
 public:
  WorkLimit(const Judge& judge, double work) : judge_(judge), end_(judge.work() + work) {}
  bool is_reached() const { return judge_.work() > end_; }

 private:
  const Judge& judge_;
  double end_;
};

// While this lives, a call that cannot be made here (its path does not build, say) counts as one that shows nothing.
// Afterwards the judge runs as it did before. For `impatient`, see Runner::call.
class Experiments {
 public:
  Experiments(Judge& judge, bool impatient, Excuser excuser)
      : judge_(judge),
        isolation_(judge.isolation_),
        mode_(std::exchange(judge.mode_, {true, impatient, std::move(excuser)})) {}
  Experiments(const Experiments&) = delete;
  Experiments& operator=(const Experiments&) = delete;
  ~Experiments() {
    judge_.mode_ = std::move(mode_);
    judge_.isolation_ = isolation_;
  }

 private:
  Judge& judge_;
  Isolation isolation_;
  Judge::Mode mode_;
};

}  // namespace fp4check
