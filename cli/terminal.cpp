#include "cli/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"

namespace fp4check::cli {
namespace {

bool is_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

std::string coloured(std::string_view text, Colour colour, std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  if (!is_terminal(stream) || (no_colour != nullptr && *no_colour != 0)) return std::string(text);
  return fmt::format("\x1b[1;{}m{}\x1b[0m", static_cast<int>(colour), text);
}

StatusLine::StatusLine(std::string subject, bool logged)
    : subject_(std::move(subject)), on_terminal_(is_terminal(stderr)), logged_(logged) {}

void StatusLine::show(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  since_shown_ = Stopwatch();
  if (!on_terminal_) {
    if (logged_) fmt::print(stderr, "{}: {}, {:.1f} s\n", printable(subject_), text, since_start_.seconds());
    return;
  }
  winsize size{};
  const std::size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  const std::string line = fmt::format("{}: {}", subject_, text);
  // A line that wrapped could not be erased.
  fmt::print(stderr, "\r\x1b[K{}", printable(line.substr(line.size() - std::min(line.size(), width - 1))));
  shown_ = true;
}

bool StatusLine::is_due() const {
  const std::scoped_lock lock(mutex_);
  const double pause = on_terminal_ ? 0.1 : std::clamp(since_start_.seconds() / 10, 2.0, 600.0);
  return (on_terminal_ || logged_) && since_shown_.seconds() > pause;
}

void StatusLine::clear() {
  const std::scoped_lock lock(mutex_);
  if (shown_) std::fputs("\r\x1b[K", stderr);
  shown_ = false;
}

}  // namespace fp4check::cli
