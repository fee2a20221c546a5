// The kinds of value that a flag takes. A bad one is an InputError that says what to give.
#pragma once

#include <CLI/CLI.hpp>
#include <charconv>
#include <optional>

#include <cmath>
#include "base/refusals.hpp"
#include "base/text.hpp"

namespace fp4check::cli {

using TakeValue = std::function<void(const std::string&)>;

// CLI11's own conversions would take "-1" as a seed and "nan" as a time.
template <typename Number>
std::optional<Number> whole_text_as(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// `type` stands for the value in --help.
inline CLI::Option* add_value(CLI::App& command, const std::string& name, const std::string& type,
                              const std::string& help, const TakeValue& take) {
  return command.add_option_function<std::string>(name, take, help)->type_name(type);
}

inline CLI::Option* add_path(CLI::App& command, const std::string& name, const std::string& type,
                             const std::string& help, std::optional<std::string>& path) {
  return add_value(command, name, type, help, [&path](const std::string& text) { path = text; });
}

inline void add_repeated(CLI::App& command, const std::string& name, const std::string& type, const std::string& help,
                         const TakeValue& take) {
  const auto take_all = [take](const std::vector<std::string>& words) { std::ranges::for_each(words, take); };
  command.add_option_function<std::vector<std::string>>(name, take_all, help)->type_name(type)->allow_extra_args(false);
}

inline void add_seconds(CLI::App& command, const std::string& name, const std::string& help,
                        std::optional<double>& seconds) {
  add_value(command, name, "SECONDS", help, [&seconds, name](const std::string& text) {
    seconds = whole_text_as<double>(text);
    if (!seconds || !std::isfinite(*seconds) || *seconds <= 0)
      fail("{} cannot be '{}'; give seconds above zero, such as 2.5", name, text);
  });
}

template <typename Target>
void add_count(CLI::App& command, const std::string& name, const std::string& help, std::int64_t most, Target& target) {
  add_value(command, name, "N", help, [&target, name, most](const std::string& text) {
    const std::int64_t count = whole_text_as<std::int64_t>(text).value_or(0);
    if (count < 1 || count > most) fail("{} cannot be '{}'; give 1 to {}", name, text, most);
    target = count;
  });
}

// One of `choices`, by its name in any letter case.
template <typename Choices, typename Target>
CLI::Option* add_choice(CLI::App& command, const std::string& name, const std::string& help, const Choices& choices,
                        Target& target) {
  std::vector<std::string_view> names;
  std::ranges::transform(choices, std::back_inserter(names), [](auto choice) { return name_of(choice); });
  const auto take = [&target, name, names, choices](const std::string& text) {
    const auto found = std::ranges::find(names, to_lower(text));
    if (found == names.end())
      fail("{} cannot be '{}'; give {} or {}", name, text, fmt::join(names.begin(), names.end() - 1, ", "),
           names.back());
    target = choices[found - names.begin()];
  };
  return add_value(command, name, fmt::format("{}", fmt::join(names, "|")), help, take);
}

}  // namespace fp4check::cli
