// `merge`: joins corpora, and the reports of their hunts.
#include <fmt/format.h>

#include <set>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/json_text.hpp"
#include "base/text.hpp"
#include "cli/examine.hpp"
#include "cli/output.hpp"
#include "reports/dispatch_report.hpp"
#include "reports/hunt_record.hpp"
#include "reports/saved_accounts.hpp"

namespace fp4check::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

std::string text_of(const Json& json, const char* key) { return json.at(key).get<std::string>(); }

// Of one kernel, under one contract, on one kind of device.
struct Joined {
  Json json;
  std::int64_t reports = 0;
  std::int64_t unreported = 0;  // Saved cases that none of the reports speaks for.
  std::set<std::int64_t> shards;
  fuzz::Dispatch dispatch;
  std::vector<Shape> shapes_left_out;

  bool takes(const Json& kernel) const {
    // A hunt that did not get as far as a contract belongs with the others.
    const auto agree = [&](const char* key) { return json.value(key, Json()) == kernel.value(key, Json()); };
    const bool one_lacks_contract =
        json.value("contract", Json()).is_null() || kernel.value("contract", Json()).is_null();
    return agree("name") && (one_lacks_contract || (agree("device") && agree("contract")));
  }

  void add(const Json& kernel) {
    if (json.is_null())
      json = {{"name", text_of(kernel, "name")},
              {"verdict", "pass"},
              {"reason", nullptr},
              {"cases", 0},
              {"seconds", 0.0},
              {"findings", Json::array()},
              {"not_tried", Json::array()}};
    for (const char* key : {"device", "device_name", "driver", "contract", "lowered", "sanitizer"}) {
      if (json[key].is_null()) json[key] = kernel.value(key, Json());
    }
    const auto rank = [](const std::string& verdict) {
      const std::array verdicts{"pass", "not_run", "fail"};
      if (!contains(verdicts, verdict)) throw InputError(fmt::format("'{}' is no verdict", printable(verdict)));
      return std::ranges::find(verdicts, verdict) - verdicts.begin();
    };
    const bool is_worse = rank(text_of(kernel, "verdict")) > rank(text_of(json, "verdict"));
    if (is_worse) json["verdict"] = kernel["verdict"];
    if (const Json reason = kernel.value("reason", Json()); !reason.is_null() && (is_worse || json["reason"].is_null()))
      json["reason"] = reason.get<std::string>();
    json["cases"] = json["cases"].get<std::int64_t>() + kernel.at("cases").get<std::int64_t>();
    json["seconds"] = json["seconds"].get<double>() + kernel.value("seconds", 0.0);
    for (const Json& finding : kernel.at("findings")) add_finding(finding);
    for (const Json& omission : kernel.value("not_tried", Json::array())) add_not_tried(omission);
    add_left_out(kernel);
    if (kernel.contains("fuzz")) add_hunt(kernel["fuzz"]);
  }

  void add_not_tried(const Json& omission) {
    const auto identity = [](const Json& one) {
      return Words{text_of(one, "kind"), text_of(one, "name"), text_of(one, "reason")};
    };
    const Words own = identity(omission);
    const bool required = omission.at("required").get<bool>();
    for (Json& listed : json["not_tried"]) {
      if (identity(listed) != own) continue;
      if (required) listed["required"] = true;
      return;
    }
    json["not_tried"].push_back(omission);
  }

  void add_left_out(const Json& kernel) {
    for (const Json& listed : kernel.value("shapes_left_out", Json::array())) {
      const Shape shape = read_shape(listed);
      if (contains(shapes_left_out, shape)) continue;
      shapes_left_out.push_back(shape);
      json["shapes_left_out"].push_back(shape_json(shape));
    }
    if (kernel.contains("skipped")) json["skipped"] = skipped() + kernel["skipped"].get<std::int64_t>();
  }

  std::int64_t skipped() const { return json.value("skipped", std::int64_t{0}); }

  void add_finding(const Json& finding) {
    const auto causes_of = [](const Json& one) {
      Words causes = one.value("causes", Words());
      causes.push_back(text_of(one, "property") + text_of(one, "diagnosis"));
      return causes;
    };
    const Words causes = causes_of(finding);
    const bool in_contract = finding.at("in_contract").get<bool>();
    const bool is_known = finding.value("known", false);
    (void)read_shape(finding.at("shape"));
    // One that a baseline knows must not stand in for one that fails the run.
    for (const Json& listed : json["findings"]) {
      const bool is_alike = listed["in_contract"] == in_contract && listed.value("known", false) == is_known;
      if (is_alike && share_a_cause(from_tokens(causes_of(listed)), from_tokens(causes))) return;
    }
    json["findings"].push_back(finding);
  }

  void add_hunt(const Json& hunt) {
    Json& own = json["fuzz"];
    if (own.is_null()) own = Json::object();
    for (const Json& shard : hunt.at("shards")) shards.insert(shard.get<std::int64_t>());
    own["shards"] = shards;
    for (const char* key : {"shard_count", "coverage"})
      own[key] = std::max(own.value(key, std::int64_t{0}), hunt.at(key).get<std::int64_t>());
    dispatch.merge(read_dispatch(hunt));
    write_dispatch(dispatch, own);
  }
};

class Merger {
 public:
  explicit Merger(const Options& options) {
    if (options.corpus) target_.emplace(*options.corpus);
  }

  void add_corpus(const fs::path& folder) {
    const fuzz::Corpus corpus(folder);
    std::vector<fuzz::StoredFinding> findings = corpus.findings();
    if (findings.empty() && corpus.input_files().empty() && corpus.report_files().empty())
      throw InputError(fmt::format("{} is no corpus: it holds no findings, inputs or reports", folder.string()));
    accounts_.add_corpus(findings);
    corpora_.push_back({corpus, std::move(findings)});
  }

  void add_reports_of_corpora() {
    for (const auto& [corpus, findings] : corpora_) {
      for (const fs::path& report : corpus.report_files()) add_report(report, findings);
    }
  }

  void add_report(const fs::path& path, const std::vector<fuzz::StoredFinding>& beside) {
    const std::string text = normalise_text(read_file(path, kLargestReport), path.string());
    const auto refusal = [&path](const std::exception& cause) {
      return InputError(fmt::format("{}: this is not a report of fp4check, or it is damaged: {}", path.string(),
                                    printable(cause.what())));
    };
    try {
      Json report = parse_json<Json>(text, "it");
      if (report.at("format") != kReportFormat)
        throw InputError(
            fmt::format("it has format {}, and this fp4check reads format {}", report["format"].dump(), kReportFormat));
      const auto fingerprints = take_hunt_record(report);
      const bool is_new = seen_.insert(report.dump()).second;  // A shard's --json is also in its corpus.
      if (is_new || fingerprints) accounts_.add_report(report, fingerprints);
      if (!is_new) return;
      seeds_.insert(report.value("seed", kDefaultSeed));
      for (Json& kernel : report.at("kernels")) {
        for (Json& finding : kernel.at("findings")) point_at_case(finding, beside);
        ++join(kernel).reports;
      }
    } catch (const Json::exception& error) {
      throw refusal(error);
    } catch (const InputError& error) {
      throw refusal(error);
    }
  }

  void add_unreported_cases() {
    for (const Json& kernel : accounts_.unreported()) ++join(kernel).unreported;
  }

  // After every source has been read, so that a bad one leaves the target as it was.
  void copy() {
    if (!target_) return;
    for (const Source& source : corpora_) target_->take_from(source.corpus);
    for (Joined& joined : kernels_) {
      for (Json& finding : joined.json["findings"]) {
        if (!finding["case"].is_string() || !fs::exists(text_of(finding, "case"))) continue;
        finding["case"] = target_->take({text_of(finding, "case"), load_case(text_of(finding, "case"))}).string();
      }
    }
  }

  const std::vector<Joined>& kernels() const { return kernels_; }
  Json seed() const { return seeds_.size() == 1 ? Json(*seeds_.begin()) : Json(); }

 private:
  struct Source {
    fuzz::Corpus corpus;
    std::vector<fuzz::StoredFinding> findings;
  };

  Joined& join(const Json& kernel) {
    const auto found = std::ranges::find_if(kernels_, [&kernel](const Joined& other) { return other.takes(kernel); });
    Joined& joined = found == kernels_.end() ? kernels_.emplace_back() : *found;
    joined.add(kernel);
    return joined;
  }

  // The corpus may have moved since, or kept a twin in that file's place.
  static void point_at_case(Json& finding, const std::vector<fuzz::StoredFinding>& beside) {
    if (!finding.at("case").is_string()) return;
    const fs::path name = fs::path(text_of(finding, "case")).filename();
    auto stored = std::ranges::find(beside, name, [](const fuzz::StoredFinding& one) { return one.path.filename(); });
    if (stored == beside.end())
      stored = std::ranges::find(beside, text_of(finding, "diagnosis"),
                                 [](const fuzz::StoredFinding& one) { return one.saved.diagnosis; });
    if (stored != beside.end()) finding["case"] = stored->path.string();
  }

  std::optional<fuzz::Corpus> target_;
  std::vector<Source> corpora_;
  SavedAccounts accounts_;
  std::vector<Joined> kernels_;
  std::set<std::string> seen_;
  std::set<std::uint64_t> seeds_;
};

std::string joined_text(const Joined& joined) {
  const Json& json = joined.json;
  const std::string verdict = text_of(json, "verdict");
  std::string text =
      fmt::format("{} {}: {} cases in {} report{}\n",
                  verdict == "not_run" ? "NOT RUN" : (verdict == "pass" ? "PASS" : "FAIL"), text_of(json, "name"),
                  with_commas(json["cases"].get<std::int64_t>()), joined.reports, joined.reports == 1 ? "" : "s");
  if (!json["reason"].is_null()) text += fmt::format("  not every run came to its end: {}\n", text_of(json, "reason"));
  if (json.contains("fuzz") && std::ssize(joined.shards) < json["fuzz"]["shard_count"].get<std::int64_t>())
    text += fmt::format("  only {} of {} shards are here\n", joined.shards.size(), json["fuzz"]["shard_count"].dump());
  if (joined.unreported > 0) {
    text += fmt::format("  no report on this kernel lists or has replayed {} of its saved cases\n", joined.unreported);
  }
  for (const Json& omission : json["not_tried"]) {
    text += fmt::format("  not tried: {} {}: {}\n", text_of(omission, "kind"), text_of(omission, "name"),
                        text_of(omission, "reason"));
  }
  text += left_out_text(joined.shapes_left_out, joined.skipped());
  for (const Json& finding : json["findings"]) {
    text += fmt::format("\n  {}{}: {}\n    shape   {}\n", finding.value("known", false) ? "known, " : "",
                        finding["in_contract"] == true ? text_of(finding, "property") : "note, outside the contract",
                        text_of(finding, "diagnosis"), to_string(read_shape(finding["shape"])));
    if (finding["case"].is_string())
      text += fmt::format("    replay  {}\n", replay_command(text_of(finding, "case"), text_of(json, "name"), {}));
  }
  return printable(text) + dispatch_text(joined.dispatch);
}

}  // namespace

ExitStatus run_merge(const Options& options) {
  require_sound_options(options, ReportSubject::kMergedVerdicts);
  if (options.corpus) require_writable(*options.corpus, "--corpus", true);
  Merger merger(options);
  // Corpora first: their reports find their cases wherever the folder now is.
  for (const std::string& source : options.sources) {
    if (fs::is_directory(source)) merger.add_corpus(source);
  }
  merger.add_reports_of_corpora();
  for (const std::string& source : options.sources) {
    if (!fs::is_directory(source)) merger.add_report(source, {});
  }
  merger.add_unreported_cases();
  merger.copy();

  Json report{
      {"format", kReportFormat}, {"version", FP4CHECK_VERSION}, {"seed", merger.seed()}, {"kernels", Json::array()}};
  for (const Joined& joined : merger.kernels()) {
    print_section(joined_text(joined), options, report["kernels"].empty());
    report["kernels"].push_back(joined.json);
  }
  if (options.corpus) {
    const fuzz::Corpus corpus(*options.corpus);
    print_section(fmt::format("{}: {} saved findings, {} files of inputs\n", printable(*options.corpus),
                              corpus.findings().size(), corpus.input_files().size()),
                  options, report["kernels"].empty());
  }
  write_json(report_text(report), options);
  const auto any_is = [&merger](const char* verdict) {
    return std::ranges::any_of(merger.kernels(),
                               [verdict](const Joined& joined) { return joined.json["verdict"] == verdict; });
  };
  if (any_is("fail")) return ExitStatus::kFinding;
  return any_is("not_run") ? ExitStatus::kCouldNotCheck : ExitStatus::kPassed;
}

}  // namespace fp4check::cli
