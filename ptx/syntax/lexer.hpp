// Splits PTX into tokens and reads its constant expressions.
#pragma once

#include <cstdint>
#include <string_view>

#include "ptx/syntax/syntax.hpp"

namespace fp4check::ptx {

// A token is a name, a dot with a word, a number, a string with its quotes, a shift, or any other one character.
// Members throw Unsupported where the text is not what they expect.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  // Empty at the end.
  std::string_view peek() const { return token_; }
  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_past(std::string_view token);

  bool at_end() const { return token_.empty(); }
  bool at_name() const;
  bool at_dot() const { return token_.starts_with('.'); }
  std::string_view name();
  Operand number();
  std::uint64_t integer() { return expression(0); }

  // What follows the present token on its line, comments included.
  std::string_view rest_of_line() const { return rest_.substr(0, rest_.find('\n')); }
  int line() const { return line_; }
  [[noreturn]] void fail(std::string_view wanted) const;

  // Bounds the recursion of whatever holds one.
  class Nesting {
   public:
    explicit Nesting(Lexer& lexer);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --lexer_.depth_; }

   private:
    Lexer& lexer_;
  };

 private:
  void skip_blanks();
  std::size_t token_length() const;
  std::uint64_t expression(int least_precedence);
  std::uint64_t factor();

  std::string_view rest_, token_;
  int line_ = 1, depth_ = 0;
};

}  // namespace fp4check::ptx
