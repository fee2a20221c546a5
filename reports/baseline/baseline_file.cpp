#include "reports/baseline/baseline_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <charconv>
#include <cstring>

#include "base/files.hpp"
#include "base/json_text.hpp"
#include "base/refusals.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "harness/stored_json.hpp"
#include "properties/diagnosis/diagnose.hpp"
#include "reports/json.hpp"

namespace fp4check::reports {
namespace {

namespace fs = std::filesystem;

constexpr int kBaselineFormat = 2;
constexpr std::size_t kLargestBaseline = 16 << 20;

// Format 1 has the conditions in English. Each clause is the one that some condition is described by.
std::optional<Condition> condition_described_as(const std::string& clause) {
  std::vector<std::int64_t> numbers;
  for (const std::string& word : split_words(clause, " ")) {
    if (std::int64_t number = 0; std::from_chars(word.data(), word.data() + word.size(), number).ec == std::errc())
      numbers.push_back(number);
  }
  if (clause.ends_with(" is odd")) numbers = {2};
  numbers.resize(2);
  for (std::size_t kind = 0; kind < kConditionKinds.size(); ++kind) {
    // A condition of the whole call reads the same under any subject, and the last subject is the one that it has.
    for (std::size_t subject = kConditionSubjects.size(); subject-- > 0;) {
      Condition condition{static_cast<Condition::Kind>(kind), static_cast<Condition::Subject>(subject)};
      if (condition.is_a_size()) condition.size = numbers[0], condition.until = numbers[1];
      if (describe(condition) == clause) return condition;
    }
  }
  return std::nullopt;
}

// Format 1 has only coarse causes for arithmetic, and the diagnosis tells which fault of the kind it was.
void refine_format_1_causes(Causes& causes, const std::string& diagnosis) {
  using enum Cause::Kind;
  const Causes refined = arithmetic_causes_in(diagnosis);
  if (!refined.empty() || find_cause(causes, kPrecision) != nullptr) {
    std::erase_if(causes,
                  [](const Cause& cause) { return contains(std::array{kAlpha, kRounding, kFp16Sum}, cause.kind); });
    causes.insert(causes.end(), refined.begin(), refined.end());
  }
  constexpr std::string_view kCounted = " counted ";
  for (Cause& cause : causes) {
    if (const std::size_t at = diagnosis.find(kCounted); cause.kind == kWeighted && at != std::string::npos)
      cause = weight_cause(std::strtod(&diagnosis[at + kCounted.size()], nullptr));
  }
}

void migrate_format_1(const Json& json, BaselineEntry& entry) {
  refine_format_1_causes(entry.identity.causes, entry.diagnosis);
  const std::string clauses = replace_all(json.at("conditions").get<std::string>(), " and ", ", ");
  for (const std::string& clause : split_words(replace_all(clauses, "when ", ""), ",")) {
    if (const std::optional<Condition> condition = condition_described_as(std::string(trim(clause)))) {
      entry.identity.conditions.push_back(*condition);
    } else {
      entry.identity.causes.clear();  // It was edited by hand, so only its diagnosis can match.
    }
  }
}

Conditions read_conditions(const Json& list) {
  Conditions conditions;
  for (const Json& json : list) {
    conditions.push_back({stored::read_name<Condition::Kind>(json.at("is").get<std::string>(), kConditionKinds),
                          stored::read_name<Condition::Subject>(json.at("of").get<std::string>(), kConditionSubjects),
                          json.value("size", std::int64_t{0}), json.value("until", std::int64_t{0})});
    if (conditions.back().kind != Condition::Kind::kFormat) continue;
    const Format* format = format_named(json.at("format").get<std::string>());
    if (format == nullptr) throw stored::Malformed("a condition names a format that is not known");
    conditions.back().size = index_of(format);
  }
  return conditions;
}

Json conditions_json(const Conditions& conditions) {
  Json list = Json::array();
  for (const Condition& condition : conditions) {
    Json& json = list.emplace_back(Json{{"of", stored::spell(condition.subject, kConditionSubjects)},
                                        {"is", stored::spell(condition.kind, kConditionKinds)}});
    if (condition.kind == Condition::Kind::kFormat) json["format"] = kFormats.at(condition.size)->name;
    if (condition.is_a_size() && condition.size != 0) json["size"] = condition.size;
    if (condition.until != 0) json["until"] = condition.until;
  }
  return list;
}

BaselineEntry read_entry(const Json& json, bool is_format_1) {
  const auto text = [&json](const char* key) { return json.at(key).get<std::string>(); };
  BaselineEntry entry{text("kernel"),
                      text("property"),
                      text("diagnosis"),
                      {from_tokens(json.at("causes").get<std::vector<std::string>>())},
                      json.value("emulated", false)};
  if (is_format_1) {
    migrate_format_1(json, entry);
  } else {
    entry.identity.conditions = read_conditions(json.at("conditions"));
    entry.identity.unconfirmed = read_conditions(json.value("unconfirmed", Json::array()));
  }
  entry.has_model = json.contains("model");
  if (entry.has_model) entry.identity.model = stored::read_name<FaultModel::Kind>(text("model"), kModelNames);
  return entry;
}

std::string baseline_text(const std::vector<BaselineEntry>& entries) {
  Json findings = Json::array();
  for (const BaselineEntry& entry : entries) {
    const FaultIdentity& identity = entry.identity;
    Json& json = findings.emplace_back(Json{{"kernel", entry.kernel},
                                            {"property", entry.property},
                                            {"diagnosis", entry.diagnosis},
                                            {"causes", to_tokens(identity.causes)},
                                            {"conditions", conditions_json(identity.conditions)}});
    if (entry.has_model) json["model"] = stored::spell(identity.model, kModelNames);
    if (!identity.unconfirmed.empty()) json["unconfirmed"] = conditions_json(identity.unconfirmed);
    if (entry.emulated) json["emulated"] = true;
  }
  return report_text({{"fp4check_baseline", kBaselineFormat}, {"findings", findings}});
}

// An update replaces the file, so whoever waited for the old one has to lock the new one.
Descriptor lock_baseline(const fs::path& path) {
  std::error_code reported_by_open;
  fs::create_directories(fs::absolute(path).parent_path(), reported_by_open);
  while (true) {
    Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (lock.get() < 0 || flock(lock.get(), LOCK_EX) != 0)
      fail("cannot update {}: {}", path.string(), std::strerror(errno));
    struct stat locked{};
    struct stat current{};
    if (fstat(lock.get(), &locked) == 0 && stat(path.c_str(), &current) == 0 && locked.st_ino == current.st_ino)
      return lock;
  }
}

}  // namespace

std::vector<BaselineEntry> read_baseline(const fs::path& path) {
  const std::string name = path.string();
  const std::string text = fs::exists(path) ? normalise_text(read_file(path, kLargestBaseline), name) : "";
  if (trim(text).empty()) return {};
  const auto refusal = [&name](const std::exception& cause) {
    return InputError(fmt::format("{}: this is not a baseline, or it is damaged: {}", name, printable(cause.what())));
  };
  try {
    const Json json = parse_json<Json>(text, name + ": the baseline", JsonComments::kSkipped);
    const Json& format = json.at("fp4check_baseline");
    if (format != 1 && format != kBaselineFormat) {
      fail("{}: it has format {}, and this fp4check reads up to format {}; upgrade fp4check", name, format.dump(),
           kBaselineFormat);
    }
    std::vector<BaselineEntry> entries;
    for (const Json& entry : json.at("findings")) entries.push_back(read_entry(entry, format == 1));
    return entries;
  } catch (const Json::exception& error) {
    throw refusal(error);
  } catch (const stored::Malformed& error) {
    throw refusal(error);
  }
}

void update_baseline(const fs::path& path, const std::function<void(std::vector<BaselineEntry>&)>& edit) {
  const Descriptor lock = lock_baseline(path);
  const std::vector<BaselineEntry> before = read_baseline(path);
  std::vector<BaselineEntry> entries = before;
  edit(entries);
  if (entries != before || entries.empty()) write_file_atomically(path, baseline_text(entries));
}

}  // namespace fp4check::reports
