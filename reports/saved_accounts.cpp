#include "reports/saved_accounts.hpp"

#include <algorithm>

#include "cli/kernel_location.hpp"
#include "harness/contract/breaches.hpp"
#include "reports/hunt_record.hpp"

namespace fp4check::cli {
namespace {

Json kernel_entry(const fuzz::StoredFinding& stored) {
  const SavedCase& saved = stored.saved;
  std::set<std::string> outside;
  for (const Call& call : saved.calls.calls) {
    for (const auto& key : breaches(call, saved.contract)) outside.emplace(key);
  }
  const Json finding{{"property", saved.property},   {"in_contract", outside.empty()},
                     {"diagnosis", saved.diagnosis}, {"shape", shape_json(saved.calls.calls.back().problem.shape)},
                     {"case", stored.path.string()}, {"outside", outside},
                     {"causes", saved.causes},       {"known", false}};
  const std::vector<std::string> here = kernels_at(location_of(saved, stored.path));
  const bool is_here = here.size() == 1 && is_same_kernel(location_of(saved, stored.path), here.front());
  return {{"name", is_here ? here.front() : saved.kernel},
          {"device", saved.emulated ? "emulated" : name_of(saved.contract.device)},
          {"contract", to_toml(saved.contract)},
          {"verdict", outside.empty() ? "fail" : "pass"},
          {"cases", 0},
          {"findings", Json::array({finding})}};
}

}  // namespace

// Without a hunt record, a report tells only its kernel's name, its findings' files, and how many cases it replayed.
bool SavedAccounts::Account::is_covered_by(const Json& kernel) const {
  const SavedCase& saved = finding.saved;
  if (!can_mean(kernel.at("name").get<std::string>(), saved.kernel)) return false;
  const Json& listed = kernel.at("findings");
  const auto is_this = [&](const Json& one) {
    return one.at("case").is_string() &&
           std::filesystem::path(one["case"].get<std::string>()).filename() == finding.path.filename();
  };
  if (std::ranges::any_of(listed, is_this)) return true;
  if (!kernel.contains("corpus") || (kernel.at("device") == "emulated") != saved.emulated.has_value()) return false;
  const auto count = [&kernel](const char* key) { return kernel["corpus"].at(key).get<std::int64_t>(); };
  const bool could_run =
      count("left_out") == 0 || (!saved.sanitizer && kernel.at("contract") == to_toml(saved.contract));
  return could_run && count("replayed") + count("left_out") + std::ssize(listed) >= corpus_size;
}

void SavedAccounts::add_corpus(const std::vector<fuzz::StoredFinding>& findings) {
  for (const fuzz::StoredFinding& finding : findings)
    accounts_.push_back({finding, case_fingerprint(finding.path), std::ssize(findings)});
}

void SavedAccounts::add_report(const Json& report, const std::optional<std::set<std::string>>& fingerprints) {
  const Json& kernels = report.at("kernels");
  for (Account& account : accounts_) {
    const auto covers = [&account](const Json& kernel) { return account.is_covered_by(kernel); };
    account.is_reported |=
        fingerprints ? fingerprints->contains(account.fingerprint) : std::ranges::any_of(kernels, covers);
  }
}

std::vector<Json> SavedAccounts::unreported() const {
  std::vector<Json> kernels;
  for (const Account& account : accounts_) {
    if (!account.is_reported) kernels.push_back(kernel_entry(account.finding));
  }
  return kernels;
}

}  // namespace fp4check::cli
