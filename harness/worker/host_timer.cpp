#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/machine.hpp"
#include "harness/worker/timer.hpp"

namespace fp4check::worker {
namespace {

class HostTimer final : public Timer {
 public:
  double cold_seconds(const std::function<void()>& work) override {
    read_range(evictor_.data(), std::ssize(evictor_));
    const Stopwatch stopwatch;
    work();
    return stopwatch.seconds();
  }

  int read_variants() const override { return 1; }

  void read(int /*variant*/, const ReadRanges& ranges) override {
    for (const ReadRange& range : ranges) read_range(reinterpret_cast<const std::uint8_t*>(range.address), range.size);
  }

 private:
  // One load brings in a whole line.
  static void read_range(const volatile std::uint8_t* bytes, std::int64_t size) {
    constexpr std::int64_t kLine = 64;
    for (std::int64_t at = 0; at < size; at += kLine) [[maybe_unused]]
      const std::uint8_t byte = bytes[at];
  }

  std::vector<std::uint8_t> evictor_ =
      std::vector<std::uint8_t>(std::clamp(2 * sysconf(_SC_LEVEL3_CACHE_SIZE), 1L << 26, 1L << 29), 1);
};

}  // namespace

std::unique_ptr<Timer> make_host_timer() { return std::make_unique<HostTimer>(); }

}  // namespace fp4check::worker
