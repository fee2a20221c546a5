// The JSON of verdicts. Each list_keys() below serves both for writing and for reading; docs/findings.md explains them.
#include "base/files.hpp"
#include "base/json_text.hpp"
#include "base/refusals.hpp"
#include "base/text.hpp"
#include "reports/json.hpp"
#include "reports/report.hpp"
#include "reports/report_forms.hpp"

namespace fp4check::reports {
namespace {

constexpr std::array kVerdictKeys{"pass", "not_run", "fail"};

template <typename Value>
constexpr bool kIsOptional = requires(Value value) { value.has_value(); };

template <typename Value>
constexpr bool kIsList = std::ranges::range<Value> && !std::is_same_v<Value, std::string>;

// One JSON object, whose keys are either being written from values or read into them.
class JsonKeys {
 public:
  template <typename Value>
  static Json write(Value& value) {
    Json json;
    if constexpr (kIsOptional<Value>) {
      if (value) json = write(*value);
    } else if constexpr (kIsList<Value>) {
      json = Json::array();
      for (auto element : value) json.push_back(write(element));
    } else if constexpr (requires(JsonKeys keys) { list_keys(keys, value); }) {
      list_keys(JsonKeys(nullptr, &json), value);
    } else {
      json = value;
    }
    return json;
  }

  template <typename Value>
  static void read(const Json& json, Value& value) {
    if constexpr (kIsOptional<Value>) {
      value.reset();
      if (!json.is_null()) read(json, value.emplace());
    } else if constexpr (kIsList<Value>) {
      if (json.is_null()) return;
      for (const Json& stored : json.get_ref<const Json::array_t&>()) {
        typename Value::value_type element{};
        read(stored, element);
        value.insert(value.end(), std::move(element));
      }
    } else if constexpr (requires(JsonKeys keys) { list_keys(keys, value); }) {
      list_keys(JsonKeys(&json, nullptr), value);
    } else {
      if (json.is_number() && json.get<double>() < 0) fail("{} is no count or size", json.dump());
      json.get_to(value);
    }
  }

  bool is_reading() const { return source_ != nullptr; }

  // Every report has it.
  template <typename Value>
  void required(const char* key, Value& value) {
    if (source_ != nullptr) read(source_->at(key), value);
    if (target_ != nullptr) (*target_)[key] = write(value);
  }

  // It is always written, but a report may lack it.
  template <typename Value>
  void usual(const char* key, Value& value) {
    if (source_ == nullptr || source_->contains(key)) required(key, value);
  }

  // The same, with null for an empty text.
  void text(const char* key, std::string& value) {
    std::optional<std::string> stored = value.empty() ? std::nullopt : std::optional(value);
    usual(key, stored);
    value = stored.value_or("");
  }

  // It is written only where there is something to tell.
  template <typename Value>
  void if_any(const char* key, Value& value) {
    if constexpr (kIsOptional<Value>) {
      if (source_ != nullptr || value) usual(key, value);
    } else if (source_ != nullptr || value != Value()) {
      usual(key, value);
    }
  }

 private:
  JsonKeys(const Json* source, Json* target) : source_(source), target_(target) {}

  const Json* source_;
  Json* target_;
};

void list_keys(JsonKeys keys, Shape& shape) {
  keys.required("m", shape.m);
  keys.required("k", shape.k);
  keys.required("l", shape.l);
  if (keys.is_reading() || shape.n != 1) keys.usual("n", shape.n);
}

void list_keys(JsonKeys keys, FindingReport& finding) {
  keys.required("property", finding.property);
  keys.required("in_contract", finding.in_contract);
  keys.required("diagnosis", finding.diagnosis);
  keys.required("shape", finding.shape);
  keys.if_any("operands", finding.operands);
  keys.text("case", finding.saved.path);
  keys.usual("outside", finding.outside);
  keys.usual("causes", finding.causes);
  keys.if_any("emulated", finding.emulated);
  keys.usual("known", finding.saved.is_known);
}

void list_keys(JsonKeys keys, OmissionReport& omission) {
  keys.required("kind", omission.kind);
  keys.required("name", omission.name);
  keys.required("reason", omission.reason);
  keys.required("required", omission.is_required);
}

void list_keys(JsonKeys keys, PtxCoverage& reach) {
  keys.required("blocks", reach.blocks);
  keys.required("reached_blocks", reach.reached_blocks);
  keys.required("unreached", reach.unreached);
}

void list_keys(JsonKeys keys, PassReport& pass) {
  keys.required("architecture", pass.architecture);
  keys.required("cases", pass.cases);
  keys.required("findings", pass.findings);
  keys.text("reason", pass.reason);
}

void list_keys(JsonKeys keys, CorpusReport& corpus) {
  keys.required("replayed", corpus.replayed);
  keys.required("still_failing", corpus.still_failing);
  keys.required("left_out", corpus.left_out);
}

void list_keys(JsonKeys keys, WeightsReport& weights) {
  keys.required("layers", weights.layers);
  keys.required("left_out", weights.left_out);
}

void list_keys(JsonKeys keys, fuzz::SizeRange& range) {
  keys.required("least", range.least);
  keys.required("most", range.most);
  keys.required("multiple_of", range.multiple);
}

using LaunchedKernel = std::pair<std::string, fuzz::LaunchedShapes>;

void list_keys(JsonKeys keys, LaunchedKernel& launched) {
  auto& [name, seen] = launched;
  keys.required("name", name);
  keys.required("calls", seen.calls);
  keys.required("m", seen.m);
  keys.required("k", seen.k);
  keys.required("l", seen.l);
  if (keys.is_reading() || seen.n.most > 1) keys.usual("n", seen.n);
  keys.required("shapes", seen.shapes);
}

void list_keys(JsonKeys keys, fuzz::Side& side) {
  keys.required("shape", side.shape);
  keys.required("kernels", side.kernels);
}

void list_keys(JsonKeys keys, fuzz::Edge& edge) {
  keys.required("below", edge.below);
  keys.required("above", edge.above);
}

void list_keys(JsonKeys keys, HuntReport& hunt) {
  keys.required("shards", hunt.shards);
  keys.required("shard_count", hunt.shard_count);
  keys.required("coverage", hunt.coverage);
  keys.required("edges", hunt.dispatch.edges);
  std::vector<LaunchedKernel> launched(hunt.dispatch.kernels.begin(), hunt.dispatch.kernels.end());
  keys.required("launched", launched);
  hunt.dispatch.kernels.insert(launched.begin(), launched.end());
}

void list_verdict(JsonKeys keys, Verdict& verdict) {
  std::string word = kVerdictKeys[static_cast<std::size_t>(verdict)];
  keys.required("verdict", word);
  if (!contains(kVerdictKeys, word)) fail("'{}' is no verdict", word);
  verdict = static_cast<Verdict>(std::ranges::find(kVerdictKeys, word) - kVerdictKeys.begin());
}

void list_keys(JsonKeys keys, KernelReport& kernel) {
  keys.required("name", kernel.name);
  keys.text("device", kernel.device.kind);
  keys.text("device_name", kernel.device.name);
  keys.text("driver", kernel.device.driver);
  keys.text("contract", kernel.contract);
  keys.usual("lowered", kernel.lowered);
  keys.if_any("stand_ins", kernel.stand_ins);
  keys.if_any("tunings", kernel.counts.tunings);
  list_verdict(keys, kernel.verdict);
  keys.text("reason", kernel.reason);
  keys.text("sanitizer", kernel.sanitizer);
  keys.required("cases", kernel.counts.cases);
  keys.usual("seconds", kernel.seconds);
  keys.required("findings", kernel.findings);
  keys.if_any("mended", kernel.mended);
  keys.usual("not_tried", kernel.not_tried);
  keys.if_any("unexamined", kernel.counts.unexamined.count);
  keys.if_any("shapes_left_out", kernel.counts.shapes_left_out);
  keys.if_any("skipped", kernel.counts.skipped);
  keys.if_any("large_cases", kernel.counts.large);
  keys.if_any("large_skipped", kernel.counts.skipped_large);
  keys.if_any("large_left_out", kernel.leaves_out_large);
  keys.if_any("emulated_passes", kernel.passes);
  keys.if_any("reach", kernel.reach);
  keys.if_any("corpus", kernel.corpus);
  keys.if_any("weights", kernel.weights);
  keys.if_any("fuzz", kernel.hunt);
}

void list_keys(JsonKeys keys, HuntRecord& record) {
  keys.required("kernel", record.kernel);
  keys.required("kernel_in_tree", record.kernel_in_tree);
  keys.required("cases", record.fingerprints);
}

void list_keys(JsonKeys keys, Report& report) {
  std::int64_t format = kReportFormat;
  keys.required("format", format);
  if (format != kReportFormat) fail("it has format {}, and this fp4check reads format {}", format, kReportFormat);
  keys.usual("version", report.version);
  keys.usual("seed", report.seed);
  keys.required("kernels", report.kernels);
  keys.if_any("hunt", report.hunt);
}

}  // namespace

Json shape_json(Shape shape) { return JsonKeys::write(shape); }

std::string to_json(Report report) { return report_text(JsonKeys::write(report)); }

Report read_report(const std::filesystem::path& path) {
  const std::string text = normalise_text(read_file(path, kLargestReport), path.string());
  const auto refusal = [&path](const std::exception& cause) {
    return InputError(fmt::format("{}: this is not a report of fp4check, or it is damaged: {}", path.string(),
                                  printable(cause.what())));
  };
  try {
    Report report;
    JsonKeys::read(parse_json<Json>(text, "it"), report);
    return report;
  } catch (const Json::exception& error) {
    throw refusal(error);
  } catch (const InputError& error) {
    throw refusal(error);
  }
}

}  // namespace fp4check::reports
