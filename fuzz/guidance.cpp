// How soon guided and unguided hunts find each kernel's fault. Usage: fuzz_guidance SECONDS SEEDS SOURCE...
#include <fmt/core.h>

#include <condition_variable>
#include <filesystem>
#include <thread>

#include "base/errors.hpp"
#include "fuzz/hunt.hpp"

namespace fp4check::fuzz {
namespace {

struct Way {
  std::string_view name;
  bool guided, with_coverage;
};

// The second is what a shared library gets. The third draws from the same generators and mutators, and keeps nothing.
constexpr auto kWays =
    std::to_array<Way>({{"guided", true, true}, {"guided, no code", true, false}, {"unguided", false, false}});

// Until its fault is shrunk and diagnosed.
std::optional<double> seconds_to_find(const KernelSource& source, const Way& way, std::uint64_t seed, double most) {
  Runner runner(source, {.traced = way.guided});
  const Contract contract = parse_contract(runner.declared_contract().value_or(""), source.name);
  runner.use(contract.device);
  Judge judge(runner, contract);
  Ledger ledger([](const Finding&, std::optional<std::size_t>) {});
  const Stopwatch stopwatch;
  const std::jthread timer([&ledger, most](const std::stop_token& done) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, done, std::chrono::duration<double>(most), [] { return false; });
    ledger.stop("");
  });
  hunt(judge, ledger, {.stream = {seed}, .fail_fast = true, .guided = way.guided});
  return ledger.finding_count() > 0 && stopwatch.seconds() <= most ? std::optional(stopwatch.seconds()) : std::nullopt;
}

void run(double most, int seeds, std::span<char*> files) {
  std::array<int, kWays.size()> found{};
  std::array<double, kWays.size()> spent{};
  for (const std::string file : files) {
    fmt::print("{:<28}", std::filesystem::path(file).stem().string());
    for (std::size_t w = 0; w < kWays.size(); ++w) {
      const KernelSource source = prepare_kernel(file, {.with_coverage = kWays[w].with_coverage});
      fmt::print(" | {}:", kWays[w].name);
      for (int seed = 1; seed <= seeds; ++seed) {
        const std::optional<double> seconds = seconds_to_find(source, kWays[w], seed, most);
        fmt::print(" {:>5}", seconds ? fmt::format("{:.1f}", *seconds) : "-");
        found[w] += seconds ? 1 : 0;
        spent[w] += seconds.value_or(most);
      }
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
  const auto hunts = std::ssize(files) * seeds;
  for (std::size_t w = 0; w < kWays.size(); ++w) {
    fmt::print("{}: found in {} of {} hunts; mean {:.1f} s, with a miss counted as {} s\n", kWays[w].name, found[w],
               hunts, spent[w] / static_cast<double>(hunts), most);
  }
}

}  // namespace
}  // namespace fp4check::fuzz

int main(int argc, char** argv) {
  try {
    if (argc < 4) throw fp4check::InputError("usage: fuzz_guidance SECONDS SEEDS SOURCE...");
    fp4check::fuzz::run(std::stod(argv[1]), std::stoi(argv[2]), std::span(argv, argc).subspan(3));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fuzz_guidance: %s\n", error.what());
    return 1;
  }
}
