// Contracts as TOML text.
#include <fmt/format.h>
#include <toml++/toml.h>

#include <bit>
#include <cmath>
#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {
namespace {

constexpr std::int64_t kContractFormat = 2;  // It adds max_error.
constexpr std::size_t kMaxShapes = 4096;
constexpr std::ptrdiff_t kMaxDots = 4096;

constexpr auto kKeys = std::to_array<std::string_view>(
    {"format", "device",    "accumulate", "m_multiple",    "k_multiple",    "max_m",   "max_k",
     "max_l",  "alignment", "layouts",    "scale_layouts", "scale_padding", "outputs", "alpha",
     "b_rows", "streams",   "max_scale",  "nan_scales",    "signed_scales", "shapes",  "max_error"});

enum class ScalePadding : std::uint8_t { kAny, kZero };
constexpr std::string_view name_of(ScalePadding padding) { return padding == ScalePadding::kAny ? "any" : "zero"; }

template <typename Choices>
std::string quoted_names(const Choices& choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto choice : choices) names.push_back(fmt::format("\"{}\"", name_of(choice)));
  return fmt::format("{}", fmt::join(names, ", "));
}

// One `key = value`, with errors that point at its line.
class Entry {
 public:
  Entry(std::string_view origin, std::string_view key, const toml::node& node)
      : where_(fmt::format("{}:{}", origin, node.source().begin.line)), key_(key), node_(node) {}

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("{}: {} {}", where_, key_, cause));
  }

  std::int64_t count(std::int64_t most) const {
    // toml++ casts a float to an integer before it checks that it fits, which is undefined if it does not.
    const bool fits = node_.is_integer() || (node_.is_floating_point() && std::abs(node_.value_or(0.0)) < 0x1p63);
    const std::optional<std::int64_t> value = fits ? node_.value<std::int64_t>() : std::nullopt;
    if (!value || *value < 1 || *value > most) refuse(fmt::format("must be a whole number from 1 to {}", most));
    return *value;
  }

  // A kernel may well accept more than the tool can try.
  std::int64_t limit(std::int64_t most) const {
    return std::min(most, count(std::numeric_limits<std::int64_t>::max()));
  }

  std::int64_t alignment() const {
    const std::int64_t value = count(kMaxAlignment);
    if (!std::has_single_bit(static_cast<std::uint64_t>(value))) refuse("must be a power of two, such as 16");
    return value;
  }

  double scale() const {
    const double value = node_.is_number() ? node_.value_or(0.0) : 0.0;
    if (std::isnan(value) || value < 1 || value > decode(kScaleMax)) refuse("must be a number from 1 to 448");
    return value;
  }

  double share() const {
    const double value = node_.is_number() ? node_.value_or(0.0) : 0.0;
    if (std::isnan(value) || value <= 0 || value >= 1)
      refuse("must be a number above 0 and below 1, such as 0.01 for 1%");
    return value;
  }

  bool flag() const {
    if (!node_.is_boolean()) refuse("must be true or false, without quotes");
    return node_.value_or(false);
  }

  template <typename Choice>
  Choice one_of(const std::vector<Choice>& choices) const {
    return choose(node_, choices);
  }

  template <typename Choice>
  std::vector<Choice> some_of(const std::vector<Choice>& choices) const {
    if (node_.is_string()) return {one_of(choices)};
    const toml::array* list = node_.as_array();
    if (list == nullptr || list->empty()) refuse(fmt::format("must list one or more of {}", quoted_names(choices)));
    std::set<Choice> chosen;
    for (const toml::node& item : *list) chosen.insert(choose(item, choices));
    return {chosen.begin(), chosen.end()};
  }

  std::vector<Shape> shapes() const {
    constexpr std::string_view kForm = "must be a list of [m, k, l], such as [[128, 256, 1]]";
    const toml::array* list = node_.as_array();
    if (list == nullptr) refuse(kForm);
    if (list->size() > kMaxShapes) refuse(fmt::format("has {} entries; the limit is {}", list->size(), kMaxShapes));
    std::vector<Shape> result;
    for (const toml::node& item : *list) {
      const toml::array* sizes = item.as_array();
      if (sizes == nullptr || sizes->size() != 3 || !sizes->is_homogeneous(toml::node_type::integer)) refuse(kForm);
      const auto size = [sizes](std::size_t i) { return (*sizes)[i].value_or(std::int64_t{0}); };
      result.push_back({size(0), size(1), size(2)});
    }
    return result;
  }

 private:
  template <typename Choice>
  Choice choose(const toml::node& node, const std::vector<Choice>& choices) const {
    const std::string text = to_lower(trim(node.value_or(std::string_view())));
    for (const Choice choice : choices) {
      if (text == name_of(choice)) return choice;
    }
    const std::string found = node.is_string() ? fmt::format("\"{}\"", text) : "a value that is not text";
    refuse(fmt::format("cannot be {}; choose from {}", found, quoted_names(choices)));
  }

  std::string where_;
  std::string_view key_;
  const toml::node& node_;
};

void apply(std::string_view key, const Entry& entry, Contract& contract) {
  const Contract full;
  if (key == "format" && entry.limit(kContractFormat + 1) > kContractFormat) {
    entry.refuse(fmt::format("is newer than this fp4check, which reads up to format {}; upgrade it", kContractFormat));
  }
  if (key == "device") contract.device = entry.one_of<DeviceKind>({DeviceKind::kCuda, DeviceKind::kCpu});
  if (key == "accumulate") {
    contract.accumulate = entry.one_of<Accumulator>({Accumulator::kFp16, Accumulator::kFp32, Accumulator::kExact});
  }
  if (key == "m_multiple") contract.m_multiple = entry.count(kMaxM);
  if (key == "k_multiple") contract.k_multiple = entry.count(kMaxK);
  if (key == "max_m") contract.max_m = entry.limit(kMaxM);
  if (key == "max_k") contract.max_k = entry.limit(kMaxK);
  if (key == "max_l") contract.max_l = entry.limit(kMaxL);
  if (key == "alignment") contract.alignment = entry.alignment();
  if (key == "layouts") contract.layouts = entry.some_of(full.layouts);
  if (key == "scale_layouts") contract.scale_layouts = entry.some_of(full.scale_layouts);
  if (key == "scale_padding") {
    contract.zero_scale_padding =
        entry.one_of<ScalePadding>({ScalePadding::kAny, ScalePadding::kZero}) == ScalePadding::kZero;
  }
  if (key == "outputs") contract.outputs = entry.some_of(full.outputs);
  if (key == "alpha") contract.alpha = entry.flag();
  if (key == "b_rows") contract.b_rows = entry.count(kMaxVectorRows);
  if (key == "streams") contract.streams = entry.flag();
  if (key == "max_scale") contract.max_scale = entry.scale();
  if (key == "nan_scales") contract.nan_scales = entry.flag();
  if (key == "signed_scales") contract.signed_scales = entry.flag();
  if (key == "shapes") contract.shapes = entry.shapes();
  if (key == "max_error") contract.max_error = entry.share();
}

// No key or word of a contract holds a semicolon or depends on its case, so these are safe to mend: True for true,
// semicolons between or after entries, and a first line that is only a title.
std::string as_strict_toml(std::string text) {
  const std::size_t start = std::min(text.find_first_not_of(" \n"), text.size());
  const std::string first_line = to_lower(text.substr(start, text.find('\n', start) - start));
  const auto is_mentioned = [&first_line](std::string_view key) { return first_line.starts_with(key); };
  const bool could_be_an_entry =
      first_line.find_first_of("=:_") != std::string::npos || std::ranges::any_of(kKeys, is_mentioned);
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
  if (contract.m_multiple > contract.max_m || contract.k_multiple > contract.max_k) {
    throw InputError(
        fmt::format("{}: no shape is allowed; max_m and max_k must reach m_multiple and k_multiple", origin));
  }
  require_within_limits({contract.m_multiple, contract.k_multiple, 1}, contract.b_rows, origin);
  for (const Shape& shape : contract.shapes) require_within_limits(shape, contract.b_rows, origin);
}

}  // namespace

Contract parse_contract(std::string_view text, std::string_view origin, DeviceKind device) {
  Contract contract{.device = device};
  std::set<std::string> seen;
  for (const auto& [written, node] : parse_table(text, origin)) {
    std::string key = to_lower(written.str());
    std::ranges::replace(key, '-', '_');
    const Entry entry(origin, written.str(), node);
    if (!contains(kKeys, key))
      entry.refuse(fmt::format("is not a contract key; the nearest is {}", nearest(key, kKeys)));
    if (!seen.insert(key).second) entry.refuse("is given twice; keep one");
    apply(key, entry, contract);
  }
  require_some_shape(contract, origin);
  return contract;
}

std::string to_toml(const Contract& contract) {
  std::string text;
  const auto line = [&text](std::string_view key, const auto& value) { text += fmt::format("{} = {}\n", key, value); };
  const auto list = [](const auto& choices) { return fmt::format("[{}]", quoted_names(choices)); };
  line("format", contract.max_error ? kContractFormat : 1);  // The oldest that holds it, so that more releases read it.
  line("device", quoted_names(std::array{contract.device}));
  line("accumulate", quoted_names(std::array{contract.accumulate}));
  if (contract.max_error) line("max_error", *contract.max_error);
  line("m_multiple", contract.m_multiple);
  line("k_multiple", contract.k_multiple);
  if (contract.max_m != kMaxM) line("max_m", contract.max_m);
  if (contract.max_k != kMaxK) line("max_k", contract.max_k);
  if (contract.max_l != kMaxL) line("max_l", contract.max_l);
  line("alignment", contract.alignment);
  line("layouts", list(contract.layouts));
  line("scale_layouts", list(contract.scale_layouts));
  line("scale_padding",
       quoted_names(std::array{contract.zero_scale_padding ? ScalePadding::kZero : ScalePadding::kAny}));
  line("outputs", list(contract.outputs));
  line("alpha", contract.alpha);
  line("b_rows", contract.b_rows);
  line("streams", contract.streams);
  line("max_scale", contract.max_scale);
  line("nan_scales", contract.nan_scales);
  line("signed_scales", contract.signed_scales);
  std::vector<std::string> shapes;
  shapes.reserve(contract.shapes.size());
  for (const Shape& shape : contract.shapes) shapes.push_back(fmt::format("[{}, {}, {}]", shape.m, shape.k, shape.l));
  if (!shapes.empty()) line("shapes", fmt::format("[{}]", fmt::join(shapes, ", ")));
  return text;
}

}  // namespace fp4check
