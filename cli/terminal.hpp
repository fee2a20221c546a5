// Colour and a status line, where a person is watching.
#pragma once

#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>

#include "base/machine.hpp"

namespace fp4check::cli {

enum class Colour : std::uint8_t { kRed = 31, kGreen = 32, kYellow = 33 };

// Plain unless `stream` is a terminal and NO_COLOR is unset.
[[nodiscard]] std::string coloured(std::string_view text, Colour colour, std::FILE* stream);

// One line on standard error that is rewritten in place, and gone at the end. A pipe gets nothing, or with
// `logged` a plain line now and then. Safe on any thread.
class StatusLine {
 public:
  StatusLine(std::string subject, bool logged);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  void show(std::string_view text);
  // Whether the line is visible and has stood long enough to be worth redrawing.
  bool is_due() const;
  void clear();

 private:
  mutable std::mutex mutex_;
  std::string subject_;
  bool on_terminal_, logged_;
  bool shown_ = false;
  Stopwatch since_start_, since_shown_;
};

}  // namespace fp4check::cli
