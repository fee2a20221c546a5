#include "cli/flag_values.hpp"

#include <cmath>

namespace fp4check::cli {

CLI::Option* add_value(CLI::App& command, const std::string& name, const std::string& type, const std::string& help,
                       const TakeValue& take) {
  return command.add_option_function<std::string>(name, take, help)->type_name(type);
}

CLI::Option* add_path(CLI::App& command, const std::string& name, const std::string& type, const std::string& help,
                      std::optional<std::string>& path) {
  return add_value(command, name, type, help, [&path](const std::string& text) { path = text; });
}

void add_repeated(CLI::App& command, const std::string& name, const std::string& type, const std::string& help,
                  const TakeValue& take) {
  const auto take_all = [take](const std::vector<std::string>& words) { std::ranges::for_each(words, take); };
  command.add_option_function<std::vector<std::string>>(name, take_all, help)->type_name(type)->allow_extra_args(false);
}

void add_seconds(CLI::App& command, const std::string& name, const std::string& help, std::optional<double>& seconds) {
  add_value(command, name, "SECONDS", help, [&seconds, name](const std::string& text) {
    seconds = whole_text_as<double>(text);
    if (!seconds || !std::isfinite(*seconds) || *seconds <= 0)
      fail("{} cannot be '{}'; give seconds above zero, such as 2.5", name, text);
  });
}

}  // namespace fp4check::cli
