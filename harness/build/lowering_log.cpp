#include "harness/build/lowering_log.hpp"

#include <fstream>
#include <set>

#include "base/errors.hpp"

namespace fp4check {

void append_to_lowering_log(const std::filesystem::path& log, const std::vector<std::string>& names) {
  if (log.empty() || names.empty()) return;
  std::ofstream file(log, std::ios::app);
  for (const std::string& name : names) file << name + '\n' << std::flush;  // One write a line, so none is torn.
  if (!file) throw CannotCheck("cannot write the list of lowered instructions to " + log.string());
}

std::vector<std::string> read_lowering_log(const std::filesystem::path& log) {
  std::set<std::string> names;
  std::ifstream file(log);
  for (std::string name; file >> name;) names.insert(name);
  return {names.begin(), names.end()};
}

}  // namespace fp4check
