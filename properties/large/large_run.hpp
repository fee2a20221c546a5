// Runs spread calls. A failure that a small shape shows too is left to the usual triage.
#pragma once

#include "properties/large/large_plan.hpp"
#include "properties/large/size_finding.hpp"
#include "properties/run_loop.hpp"
#include "properties/triage/triage.hpp"

namespace fp4check {

class LargeRun {
 public:
  LargeRun(Judge& judge, Triage& triage, RunLoop& small_loop, const std::vector<Shape>& named);

  // Whether it failed.
  bool run(const LargeRecipe& recipe);
  // For a failure of a spread call that came from elsewhere. Returns false for a timeout that did not come again.
  bool examine(Failure failure);

  const Counts& counts() { return loop_.counts(); }

 private:
  // What the emulator has found the kernel's grid to be. The blocks of a persistent one are too long to run.
  enum class Grid : std::uint8_t { kOrdinary, kPersistent, kFailsOnManySms };

  bool meets_known_fault(const Call& call) const;
  std::optional<Trial> try_size(const Call& call, const LargeRecipe& recipe, RunLoop& loop);
  bool try_size_on_many_sms(Call call, const LargeRecipe& recipe);
  std::optional<Trial> make_call(Call call, RunLoop& loop);
  bool passes_when_gathered(const Call& call);
  void record(SizeFinding found);

  Judge& judge_;
  Triage& triage_;
  RunLoop& small_loop_;
  std::vector<Shape> named_;
  RunLoop loop_;
  std::vector<std::function<bool(const Call&)>> known_sizes_;
  std::int64_t paced_work_ = 0;
  Grid grid_ = Grid::kOrdinary;
};

}  // namespace fp4check
