#include "fuzz/corpus.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "base/refusals.hpp"

namespace fp4check::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestFile = std::size_t{256} << 20;
constexpr std::size_t kMostInputs = 4096;

// Hidden files are the leavings of a killed writer, or of another system's file manager.
std::vector<fs::path> files_in(const fs::path& folder, std::string_view extension) {
  std::error_code error;
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == extension && !entry.path().filename().string().starts_with('.'))
      paths.push_back(entry.path());
  }
  if (error && error != std::errc::no_such_file_or_directory)
    fail("cannot read the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(paths);
  return paths;
}

InputFile load_inputs(const fs::path& path) { return parse_input_file(read_file(path, kLargestFile), path.string()); }

void add_new_inputs(InputFile& file, const InputFile& other) {
  std::set<std::string> known;
  for (const Input& input : file.inputs) known.insert(to_text({0, {input}}));
  for (const Input& input : other.inputs) {
    if (known.insert(to_text({0, {input}})).second) file.inputs.push_back(input);
  }
}

bool are_twins(const SavedCase& first, const SavedCase& second) {
  return first.kernel == second.kernel && (first.calls == second.calls || first.diagnosis == second.diagnosis);
}

void copy_whole(const fs::path& from, const fs::path& to) { write_file_atomically(to, text_of(map_file(from).bytes)); }

fs::path add_finding(const StoredFinding& finding, std::vector<StoredFinding>& own, const fs::path& folder) {
  for (const StoredFinding& other : own) {
    if (are_twins(other.saved, finding.saved)) return other.path;
  }
  own.push_back({free_path(folder / finding.path.filename()), finding.saved});
  copy_whole(finding.path, own.back().path);
  return own.back().path;
}

bool holds_case(const fs::path& path) {
  try {
    (void)load_case(path);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

fs::path free_path(const fs::path& wanted, EarlierCase earlier) {
  fs::path path = wanted;
  std::error_code ignored;
  for (int copy = 2; fs::exists(path, ignored) && (earlier == EarlierCase::kKept || !holds_case(path)); ++copy)
    path.replace_filename(fmt::format("{}-{}{}", wanted.stem().string(), copy, wanted.extension().string()));
  return path;
}

bool Corpus::keeps(const fs::path& path) const {
  return std::ranges::any_of(std::array{"findings", "inputs", "reports"}, [&](const char* part) {
    return is_same_file(path, folder_ / part) ||
           (path.extension() == ".json" && is_same_file(resolved_path(path).parent_path(), folder_ / part));
  });
}

std::vector<StoredFinding> Corpus::findings() const {
  std::vector<StoredFinding> findings;
  for (const fs::path& folder : {findings_folder(), folder_}) {
    for (const fs::path& path : files_in(folder, ".safetensors")) findings.push_back({path, load_case(path)});
  }
  return findings;
}

std::vector<fs::path> Corpus::input_files() const { return files_in(folder_ / "inputs", ".json"); }
std::vector<fs::path> Corpus::report_files() const { return files_in(folder_ / "reports", ".json"); }

InputFile Corpus::inputs_for(const std::string& name, const std::string& prefix) const {
  const std::vector<fs::path> paths = input_files();
  if (contains(paths, inputs_path(name))) return load_inputs(inputs_path(name));
  InputFile file;
  for (const fs::path& path : paths) {
    if (file.inputs.size() < kMostInputs && path.filename().string().starts_with(prefix))
      add_new_inputs(file, load_inputs(path));
  }
  return file;
}

fs::path Corpus::take(const StoredFinding& finding) const {
  std::vector<StoredFinding> own = findings();
  return add_finding(finding, own, findings_folder());
}

void Corpus::take_from(const Corpus& source) const {
  std::vector<StoredFinding> own = findings();
  for (const StoredFinding& finding : source.findings()) add_finding(finding, own, findings_folder());
  std::set<std::string> reports;
  for (const fs::path& path : report_files()) reports.insert(read_file(path, kLargestFile));
  for (const fs::path& path : source.report_files()) {
    if (reports.insert(read_file(path, kLargestFile)).second) copy_whole(path, free_path(report_path(path.stem())));
  }
  for (const fs::path& path : source.input_files()) {
    const InputFile theirs = load_inputs(path);
    const fs::path target = inputs_path(path.stem());
    InputFile joined = fs::exists(target) ? load_inputs(target) : InputFile();
    joined.drawn = std::max(joined.drawn, theirs.drawn);
    add_new_inputs(joined, theirs);
    write_file_atomically(target, to_text(joined));
  }
}

Descriptor Corpus::lock(const std::string& name) const {
  const fs::path path = inputs_path("." + name).replace_extension(".lock");
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  Descriptor file(error ? -1 : open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (file.get() < 0)
    fail("cannot write in the corpus {}: {}", path.parent_path().string(),
         error ? error.message() : std::strerror(errno));
  // Some shared file systems have no locks, and then there is no telling.
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail("another fp4check is fuzzing {} in {}; give each its own --shard", name,
         path.parent_path().parent_path().string());
  return file;
}

}  // namespace fp4check::fuzz
