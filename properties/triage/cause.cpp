#include "properties/triage/cause.hpp"

#include <algorithm>

namespace fp4check {
namespace {

// Takes `word` and the space after it from the front of `text`, if it is there.
bool take_word(std::string_view& text, std::string_view word) {
  if (!text.starts_with(word) || (text.size() > word.size() && text[word.size()] != ' ')) return false;
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return true;
}

Cause from_token(std::string_view token) {
  const auto name = std::find_if(kCauseTokens.begin(), kCauseTokens.end() - 1,
                                 [&token](std::string_view word) { return take_word(token, word); });
  Cause cause{static_cast<Cause::Kind>(name - kCauseTokens.begin())};
  for (std::size_t i = 0; i < kMaxTensors && !cause.tensor && cause.kind != Cause::Kind::kReported; ++i) {
    const auto role = static_cast<Role>(i);
    // The detail of some kinds may begin with the word "a".
    if (cause.kind != Cause::Kind::kPadding && take_word(token, name_of(role))) cause.tensor = role;
  }
  cause.detail = token;
  return cause;
}

}  // namespace

bool share_a_cause(const Causes& first, const Causes& second) {
  const auto agree = [](const Cause& x, const Cause& y) {
    return x.kind == y.kind && x.tensor == y.tensor && (x.detail == y.detail || x.detail.empty() || y.detail.empty());
  };
  return std::ranges::find_first_of(first, second, agree) != first.end();
}

const Cause* find_cause(const Causes& causes, Cause::Kind kind) {
  const auto found = std::ranges::find(causes, kind, &Cause::kind);
  return found == causes.end() ? nullptr : &*found;
}

std::vector<std::string> to_tokens(const Causes& causes) {
  std::vector<std::string> tokens;
  for (const Cause& cause : causes) {
    std::string& token = tokens.emplace_back(kCauseTokens[static_cast<std::size_t>(cause.kind)]);
    if (cause.tensor) token.append(" ").append(name_of(*cause.tensor));
    if (!cause.detail.empty()) token.append(token.empty() ? "" : " ").append(cause.detail);
  }
  return tokens;
}

Causes from_tokens(std::span<const std::string> tokens) {
  Causes causes(tokens.size());
  std::ranges::transform(tokens, causes.begin(), from_token);
  return causes;
}

}  // namespace fp4check
