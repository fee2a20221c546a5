#include "ptx/syntax/lexer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <string>

#include "ptx/syntax/unsupported.hpp"

namespace fp4check::ptx {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char lower(char c) { return static_cast<char>(c | 0x20); }
constexpr bool is_letter(char c) { return (lower(c) >= 'a' && lower(c) <= 'z') || c == '_' || c == '$' || c == '%'; }

// The letter of a prefix such as 0x, or nothing.
char prefix_of(std::string_view number) { return number.size() > 2 && number[0] == '0' ? lower(number[1]) : '\0'; }

bool is_float(std::string_view token) {
  if (token.empty() || !is_digit(token[0]) || prefix_of(token) == 'x') return false;
  return prefix_of(token) == 'f' || prefix_of(token) == 'd' || token.find_first_of(".eE") != token.npos;
}

template <typename Number, typename... Base>
bool read_whole(std::string_view digits, Number& number, Base... base) {
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base...);
  return error == std::errc() && end == digits.end();
}

int precedence_of(std::string_view token) {
  constexpr std::array<std::pair<std::string_view, int>, 9> kOperators{
      {{"|", 1}, {"^", 2}, {"&", 3}, {"<<", 4}, {">>", 4}, {"+", 5}, {"-", 5}, {"*", 6}, {"/", 6}}};
  const auto* found = std::ranges::find(kOperators, token, &std::pair<std::string_view, int>::first);
  return found == kOperators.end() ? 0 : found->second;
}

}  // namespace

Lexer::Nesting::Nesting(Lexer& lexer) : lexer_(lexer) {
  if (lexer.depth_ == 64) lexer.fail("less nesting");
  ++lexer.depth_;
}

Lexer::Lexer(std::string_view text) : rest_(text) { take(); }

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    std::size_t length = static_cast<unsigned char>(rest_[0]) <= ' ' ? 1 : 0;
    if (rest_.starts_with("//")) length = std::min(rest_.find('\n'), rest_.size());
    if (rest_.starts_with("/*")) length = std::min(rest_.find("*/", 2), rest_.size() - 2) + 2;
    if (length == 0) return;
    line_ += static_cast<int>(std::ranges::count(rest_.substr(0, length), '\n'));
    rest_.remove_prefix(length);
  }
}

std::size_t Lexer::token_length() const {
  if (rest_.empty()) return 0;
  const char first = rest_[0];
  if (rest_.starts_with("<<") || rest_.starts_with(">>")) return 2;
  std::size_t length = 1;
  if (first == '"') {
    while (length < rest_.size() && rest_[length] != '"' && rest_[length] != '\n')
      length += rest_[length] == '\\' ? 2 : 1;
    return std::min(length + 1, rest_.size());
  }
  if (!is_letter(first) && !is_digit(first) && first != '.') return 1;
  const bool is_decimal = is_digit(first) && !is_letter(prefix_of(rest_));
  while (length < rest_.size()) {
    const char c = rest_[length];
    const bool in_decimal = is_decimal && (c == '.' || ((c == '-' || c == '+') && lower(rest_[length - 1]) == 'e'));
    const bool in_modifier = first == '.' && c == ':';  // As in .shared::cta.
    const bool in_word = (is_letter(c) && c != '%') || is_digit(c);
    if (!in_word && !in_decimal && !in_modifier) break;
    ++length;
  }
  return length;
}

std::string_view Lexer::take() {
  const std::string_view taken = token_;
  skip_blanks();
  token_ = rest_.substr(0, token_length());
  rest_.remove_prefix(token_.size());
  return taken;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail(token);
}

void Lexer::skip_past(std::string_view token) {
  while (!at_end() && token_ != token) take();
  expect(token);
}

bool Lexer::at_name() const { return !token_.empty() && is_letter(token_[0]); }

std::string_view Lexer::name() {
  if (!at_name()) fail("a name");
  return take();
}

void Lexer::fail(std::string_view wanted) const {
  const std::string found = token_.empty() ? "the end" : "'" + std::string(token_.substr(0, 60)) + "'";
  throw Unsupported("line " + std::to_string(line_) + " of the PTX, which has " + found + " in place of " +
                    std::string(wanted));
}

Operand Lexer::number() {
  Lexer ahead = *this;
  const bool negative = ahead.accept("-");
  if (!is_float(ahead.token_)) return {.value = integer()};
  *this = ahead;
  Operand number{.kind = prefix_of(token_) == 'f' ? Operand::Kind::kSingle : Operand::Kind::kDouble};
  if (prefix_of(token_) == 'f' || prefix_of(token_) == 'd') {
    if (!read_whole(token_.substr(2), number.value, 16)) fail("a number");
  } else {
    double value = 0;
    if (!read_whole(token_, value)) fail("a number");
    number.value = std::bit_cast<std::uint64_t>(value);
  }
  take();
  if (negative) number.value ^= std::uint64_t{1} << (number.kind == Operand::Kind::kSingle ? 31 : 63);
  return number;
}

std::uint64_t Lexer::factor() {
  const Nesting nesting(*this);
  if (accept("-")) return 0 - factor();
  if (accept("+")) return factor();
  if (accept("~")) return ~factor();
  if (accept("WARP_SZ")) return 32;
  if (accept("(")) {
    const std::uint64_t value = expression(0);
    expect(")");
    return value;
  }
  std::string_view digits = token_.substr(0, token_.size() - (token_.ends_with('U') ? 1 : 0));
  int base = digits.starts_with('0') ? 8 : 10;
  if (prefix_of(digits) == 'x' || prefix_of(digits) == 'b') {
    base = prefix_of(digits) == 'x' ? 16 : 2;
    digits.remove_prefix(2);
  }
  std::uint64_t value = 0;
  if (!read_whole(digits, value, base)) fail("a number");
  take();
  return value;
}

std::uint64_t Lexer::expression(int least_precedence) {
  std::uint64_t value = factor();
  while (precedence_of(token_) > least_precedence) {
    const std::string_view operation = take();
    const std::uint64_t other = expression(precedence_of(operation));
    const auto signed_value = static_cast<std::int64_t>(value);
    switch (operation[0]) {
      case '|': value |= other; break;
      case '^': value ^= other; break;
      case '&': value &= other; break;
      case '<': value <<= other % 64; break;
      case '>': value = signed_value >> other % 64; break;
      case '+': value += other; break;
      case '-': value -= other; break;
      case '*': value *= other; break;
      default:
        if (static_cast<std::int64_t>(other) <= 0) fail("a positive divisor");
        value = signed_value / static_cast<std::int64_t>(other);
    }
  }
  return value;
}

}  // namespace fp4check::ptx
