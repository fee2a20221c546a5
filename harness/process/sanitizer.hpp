// Running a worker under NVIDIA's compute-sanitizer, and reading what it prints.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check {

enum class Sanitizer : std::uint8_t { kMemcheck, kRacecheck, kInitcheck, kSynccheck };

inline constexpr std::array kSanitizers{Sanitizer::kMemcheck, Sanitizer::kRacecheck, Sanitizer::kInitcheck,
                                        Sanitizer::kSynccheck};

constexpr std::string_view name_of(Sanitizer tool) {
  constexpr std::array<std::string_view, 4> kNames{"memcheck", "racecheck", "initcheck", "synccheck"};
  return kNames[static_cast<std::size_t>(tool)];
}

struct SanitizerReport {
  std::string cause;  // What happened and where in the code: free of threads, addresses and counts.
  std::string text;
};

// The words that go before a command. Throws CannotCheck if compute-sanitizer is not installed.
[[nodiscard]] std::vector<std::string> sanitizer_command(Sanitizer tool);

// The first report among what was printed. Throws CannotCheck where the tool says that it cannot do its work.
[[nodiscard]] std::optional<SanitizerReport> parse_sanitizer_report(std::string_view printed);

}  // namespace fp4check
