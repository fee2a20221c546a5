// Contracts as TOML text.
#include <fmt/format.h>
#include <toml++/toml.h>

#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "harness/contract/keys.hpp"
#include "harness/contract/toml_entry.hpp"

namespace fp4check {
namespace {

constexpr std::ptrdiff_t kMaxDots = 4096;

std::vector<std::string_view> key_names() {
  std::vector<std::string_view> names{"format"};
  for (const ContractKey& key : contract_keys()) names.push_back(key.name);
  return names;
}

void require_known_format(const TomlEntry& entry) {
  const std::int64_t newest = std::ranges::max_element(contract_keys(), {}, &ContractKey::format)->format;
  if (entry.limit(newest + 1) > newest)
    entry.refuse(fmt::format("is newer than this fp4check, which reads up to format {}; upgrade it", newest));
}

// Repairs three common slips: True for true, semicolons between or after entries, and a first line that is only a
// title. That is safe because no key or value of a contract holds a semicolon or depends on its letter case.
std::string as_strict_toml(std::string text) {
  const std::size_t start = std::min(text.find_first_not_of(" \n"), text.size());
  const std::string first_line = to_lower(text.substr(start, text.find('\n', start) - start));
  const auto is_mentioned = [&first_line](std::string_view key) { return first_line.starts_with(key); };
  const bool could_be_an_entry =
      first_line.find_first_of("=:_") != std::string::npos || std::ranges::any_of(key_names(), is_mentioned);
  if (!could_be_an_entry && text.find('=') != std::string::npos) text.insert(start, 1, '#');
  bool in_comment = false;
  bool in_value = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    in_comment = text[at] != '\n' && (in_comment || text[at] == '#');
    in_value = text[at] != '\n' && text[at] != ';' && (in_value || text[at] == '=');
    if (in_value) text[at] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[at])));
    if (in_comment || text[at] != ';') continue;
    const std::size_t next = text.find_first_not_of(' ', at + 1);
    text[at] = next == std::string::npos || std::isalpha(static_cast<unsigned char>(text[next])) == 0 ? ' ' : '\n';
  }
  return text;
}

toml::table parse_table(std::string_view text, std::string_view origin) {
  // Comments in a legacy code page are no reason to refuse a file.
  const std::string clean = as_strict_toml(printable(normalise_text(text, origin)));
  // toml++ recurses once for each part of a dotted key, until the stack runs out.
  if (const std::ptrdiff_t dots = std::ranges::count(clean, '.'); dots > kMaxDots) {
    throw InputError(
        fmt::format("{}: it has {} dots, and the limit is {}; no contract key has one", origin, dots, kMaxDots));
  }
  try {
    return toml::parse(clean);
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("{}:{}: this is not TOML: {}. A line looks like k_multiple = 64 or device = \"cpu\"",
                                 origin, error.source().begin.line, error.description()));
  }
}

void require_some_shape(const Contract& contract, std::string_view origin) {
  if (const std::array ranges{contract.m_sizes(), contract.k_sizes(), contract.l_sizes(), contract.n_sizes()};
      std::ranges::any_of(ranges, [](const SizeRange& sizes) { return sizes.least > sizes.most; })) {
    throw InputError(fmt::format(
        "{}: no shape is allowed; max_m, max_k and max_n must reach m_multiple, k_multiple and n_multiple", origin));
  }
  require_within_limits(contract.smallest_shape(), contract.b_rows, origin);
  for (const Shape& shape : contract.shapes) require_within_spread_limits(shape, contract.b_rows, origin);
}

}  // namespace

Contract parse_contract(std::string_view text, std::string_view origin, DeviceKind device) {
  return parse_contract(text, origin, Contract{.device = device});
}

Contract parse_contract(std::string_view text, std::string_view origin, Contract defaults) {
  Contract contract = std::move(defaults);
  std::set<std::string> seen;
  for (const auto& [written, node] : parse_table(text, origin)) {
    std::string name = to_lower(written.str());
    std::ranges::replace(name, '-', '_');
    const TomlEntry entry(origin, written.str(), node);
    if (!contains(key_names(), name))
      entry.refuse(fmt::format("is not a contract key; the nearest is {}", nearest(name, key_names())));
    if (!seen.insert(name).second) entry.refuse("is given twice; keep one");
    if (name == "format") {
      require_known_format(entry);
    } else {
      contract_key(name).toml.read(entry, contract);
    }
  }
  require_some_shape(contract, origin);
  return contract;
}

std::string to_toml(const Contract& contract) {
  std::string lines;
  std::int64_t format = 1;  // The oldest that holds the contract, so that more releases read it.
  for (const ContractKey* key :
       keys_starting_with({"device", "operands", "accumulate", "output_roundings", "max_error"})) {
    const std::optional<std::string> value = key->toml.print(contract);
    if (!value) continue;
    lines += fmt::format("{} = {}\n", key->name, *value);
    format = std::max(format, key->format);
  }
  if (contract.accumulate == Accumulator::kBf16 || contract.has_tokens()) format = 2;  // New values of old keys.
  return fmt::format("format = {}\n{}", format, lines);
}

}  // namespace fp4check
