// A job's entry holds a record of its last build: a line with the product's hash and the lowered instructions, then the
// inputs. The product has an entry of its own, named by that hash, so a new build never disturbs a running check.
#include "harness/build/build_cache.hpp"

#include <fmt/format.h>
#include <sys/file.h>

#include <limits>
#include <optional>

#include "base/content_hash.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "base/words.hpp"
#include "harness/build/build_inputs.hpp"
#include "harness/build/cache_entries.hpp"
#include "harness/build/compiler_errors.hpp"
#include "harness/build/lowering_log.hpp"

namespace fp4check {
namespace {

namespace fs = std::filesystem;

std::string text_if_present(const fs::path& path) {
  return fs::exists(path) ? read_file(path, std::numeric_limits<int>::max()) : "";
}

fs::path hold_product(const std::string& hash) { return hold_cache_entry("product-" + hash) / "kernel.so"; }

std::optional<BuiltKernel> find_current(const fs::path& record_file) {
  const std::string record = text_if_present(record_file);
  const std::string heading = record.substr(0, record.find('\n') + 1);
  const std::vector<std::string> names = split_words(heading, " \n");
  const std::vector<BuildInput> inputs = inputs_from_text(std::string_view(record).substr(heading.size()));
  if (names.empty() || inputs.empty()) return std::nullopt;
  const std::optional<std::vector<BuildInput>> present = unless_changed(inputs);
  if (!present) return std::nullopt;
  BuiltKernel built{.library = hold_product(names[0]), .lowered = {names.begin() + 1, names.end()}};
  if (file_hash(built.library) != names[0]) return std::nullopt;
  if (*present != inputs) write_file_atomically(record_file, heading + inputs_to_text(*present));
  return built;
}

BuiltKernel build_and_record(const BuildJob& job, const std::string& failure, const fs::path& record_file) {
  const fs::path work = job.product.parent_path();
  Command command{.words = {job.stand_in, "--record", work, work / "inputs"},
                  .environment = {{kGpuArchitectureVariable, std::to_string(job.gpu_architecture)},
                                  {kLoweringLogVariable, work / "lowered"},
                                  {"CCACHE_DISABLE", "1"},  // It would hide the compiler's search for headers.
                                  {"LC_ALL", "C"}}};        // first_error reads English.
  command.words.insert(command.words.end(), job.words.begin(), job.words.end());
  const CommandResult result = run_command(command);
  if (result.status != 0) throw CannotCheck(failure + first_error(result.output));
  if (!fs::exists(job.product)) throw CannotCheck(failure + "the compiler made no library; check the flags");

  const std::string hash = file_hash(job.product);
  BuiltKernel built{.library = hold_product(hash), .lowered = read_lowering_log(work / "lowered")};
  fs::rename(job.product, built.library);
  // A file that was saved during the build may not be the one that the compiler read.
  if (const auto inputs = unless_changed(inputs_from_text(text_if_present(work / "inputs")))) {
    write_file_atomically(record_file,
                          fmt::format("{} {}\n{}", hash, fmt::join(built.lowered, " "), inputs_to_text(*inputs)));
  }
  fs::remove(work / "inputs");
  return built;
}

}  // namespace

BuiltKernel reuse_or_build(const BuildJob& job, const std::string& failure) {
  const fs::path entry =
      hold_cache_entry("job-" + content_hash({content_hash(job.identity), std::to_string(job.gpu_architecture)}));
  const FileLock turn(entry / "turn", LOCK_EX);
  turn.require_held();
  std::optional<BuiltKernel> built = find_current(entry / "record");
  if (!built) built = build_and_record(job, failure, entry / "record");
  trim_cache();
  return *std::move(built);
}

}  // namespace fp4check
