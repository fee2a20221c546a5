#include "cli/open_kernel.hpp"
#include "reports/dispatch_report.hpp"
#include "reports/report.hpp"

namespace fp4check::cli {
namespace {

Json finding_json(const Finding& finding, const SavedFinding& saved) {
  return {{"property", finding.property},
          {"in_contract", finding.in_contract()},
          {"diagnosis", finding.diagnosis},
          {"shape", shape_json(finding.failure.call().problem.shape)},
          {"case", text_or_null(saved.path)},
          {"outside", finding.breaches},
          {"causes", to_tokens(finding.identity.causes)},
          {"known", saved.is_known}};
}

Json kernel_json(const KernelReport& report) {
  constexpr std::array kVerdicts{"pass", "fail", "not_run"};
  const CheckResult& result = report.result;
  Json findings = Json::array();
  for (std::size_t i = 0; i < result.findings.size(); ++i)
    findings.push_back(finding_json(result.findings[i], report.saved[i]));
  Json json{{"name", report.name},
            {"device", report.emulation ? "emulated" : name_of(report.device)},
            {"device_name", device_name(report)},
            {"driver", text_or_null(driver_name(report))},
            {"contract", report.contract ? Json(to_toml(*report.contract)) : Json()},
            {"lowered", report.lowered},
            {"verdict", kVerdicts[static_cast<std::size_t>(report.verdict())]},
            {"reason", text_or_null(report.why_not_run.empty() ? result.stopped_because : report.why_not_run)},
            {"sanitizer", report.sanitizer ? Json(name_of(*report.sanitizer)) : Json()},
            {"cases", result.cases},
            {"seconds", result.seconds},
            {"findings", findings},
            {"mended", report.mended}};
  json["not_tried"] = Json::array();
  for (const Omission& omission : report.not_tried) {
    json["not_tried"].push_back({{"kind", name_of(omission.kind)},
                                 {"name", omission.name},
                                 {"reason", omission.reason},
                                 {"required", omission.is_required}});
  }
  if (result.unexamined.count > 0) json["unexamined"] = result.unexamined.count;
  for (const Shape& shape : result.shapes_left_out) json["shapes_left_out"].push_back(shape_json(shape));
  if (result.skipped > 0) json["skipped"] = result.skipped;
  if (report.emulation && report.emulation->reach) {
    const Reach& reach = *report.emulation->reach;
    json["reach"] = {
        {"blocks", reach.blocks}, {"reached_blocks", reach.reached_blocks}, {"unreached", reach.unreached}};
  }
  if (result.replayed + report.saved_left_out > 0)
    json["corpus"] = {
        {"replayed", result.replayed}, {"still_failing", result.still_failing}, {"left_out", report.saved_left_out}};
  if (report.layers + report.layers_left_out > 0)
    json["weights"] = {{"layers", report.layers}, {"left_out", report.layers_left_out}};
  if (const std::optional<HuntReport>& hunt = report.hunt) {
    json["fuzz"] = {{"shards", {hunt->shard.index}}, {"shard_count", hunt->shard.count}, {"coverage", hunt->marks}};
    write_dispatch(hunt->dispatch, json["fuzz"]);
  }
  return json;
}

}  // namespace

std::string to_json(std::span<const KernelReport> reports, std::uint64_t seed) {
  Json json{{"format", kReportFormat}, {"version", FP4CHECK_VERSION}, {"seed", seed}, {"kernels", Json::array()}};
  for (const KernelReport& report : reports) json["kernels"].push_back(kernel_json(report));
  return report_text(json);
}

}  // namespace fp4check::cli
