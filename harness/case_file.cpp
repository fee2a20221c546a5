#include "harness/case_file.hpp"

#include <fmt/core.h>

#include <deque>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/json_text.hpp"
#include "base/text.hpp"
#include "harness/process/emulation.hpp"
#include "harness/stored_json.hpp"
#include "reference/gemv.hpp"
#include "weights/safetensors.hpp"

namespace fp4check {
namespace {

using namespace stored;

// Format 2 adds tokens, other formats than NVFP4, slack around a tensor, spread calls, tunings, lockstep and two
// launches. A case without any is written as format 1, which more releases read.
constexpr std::array<std::string_view, 2> kCaseFormats{"1", "2"};
constexpr std::int64_t kMaxRepeats = 1 << 20;

std::string tensor_name(std::size_t call, std::string_view part) { return fmt::format("{}.{}", call, part); }

std::span<const std::uint8_t> read_matrix(const TensorFile& file, const std::string& name, const Extents& extents) {
  const auto found = file.tensors.find(name);
  if (found == file.tensors.end()) throw Malformed(fmt::format("the tensor {} is missing", name));
  const std::int64_t row_bytes = extents.columns * extents.element_bytes;
  if (found->second.dtype != "U8" || found->second.shape != std::vector{extents.batches, extents.rows, row_bytes}) {
    throw Malformed(
        fmt::format("the tensor {} is not U8 [{}, {}, {}]", name, extents.batches, extents.rows, row_bytes));
  }
  return found->second.bytes;
}

Call read_call(const Json& json, const TensorFile& file, std::size_t index) {
  Call call = read_settings(json);
  Problem& problem = call.problem;
  std::vector<std::span<const std::uint8_t>> stored;  // First, so that a header alone allocates nothing.
  stored.reserve(kInputRoles.size());
  for (const Role role : input_roles(call.problem.formats()))
    stored.push_back(read_matrix(file, tensor_name(index, name_of(role)), extents_of(role, problem, {})));
  problem.a = {*problem.a.format, problem.shape.m, problem.shape.k, problem.shape.l};
  problem.b = {*problem.b.format, problem.shape.n, problem.shape.k, problem.shape.l};
  for (const Role role : input_roles(call.problem.formats())) {
    CodeMatrix& matrix = matrix_of(problem, role);
    std::ranges::copy(stored[index_of(role)], matrix.bytes.begin());
    if (call.placement[role].broadcast &&
        !std::equal(matrix.row(0, 1), matrix.row(0, matrix.batches), matrix.row(0, 0))) {
      throw Malformed(fmt::format("{} is broadcast, but its batches differ", name_of(role)));
    }
  }
  return call;
}

SavedCase read_case(const TensorFile& file, const std::string& name) {
  const auto field = [&file](const char* key) {
    const auto found = file.metadata.find(key);
    if (found == file.metadata.end()) throw Malformed(fmt::format("its header has no '{}'", key));
    return found->second;
  };
  if (!contains(kCaseFormats, field("fp4check_case"))) {
    throw InputError(fmt::format("{}: it has format {}, and this fp4check reads up to format {}; upgrade fp4check",
                                 name, printable(field("fp4check_case")), kCaseFormats.back()));
  }
  SavedCase saved{.contract = parse_contract(field("contract"), name + " (its contract)"),
                  .kernel = field("kernel"),
                  .property = field("property"),
                  .diagnosis = field("diagnosis")};
  if (file.metadata.contains("causes"))
    saved.causes = parse_json<Json>(field("causes"), name + ": its header").get<std::vector<std::string>>();
  for (const Sanitizer tool : kSanitizers) {
    if (file.metadata.contains("sanitizer") && field("sanitizer") == name_of(tool)) saved.sanitizer = tool;
  }
  if (file.metadata.contains("emulated"))
    saved.emulated = parse_architecture(field("emulated"), name + ": its architecture");
  if (file.metadata.contains("kernel_in_tree")) saved.kernel_in_tree = field("kernel_in_tree");
  const Json run = parse_json<Json>(field("run"), name + ": its header");
  saved.calls.repeats = read_number(run, "repeats", 1, kMaxRepeats);
  for (const Json& call : run.at("calls")) saved.calls.calls.push_back(read_call(call, file, saved.calls.calls.size()));
  if (saved.calls.calls.empty()) throw Malformed("it holds no call");
  return saved;
}

std::vector<float> expected_outputs(const Problem& problem) {
  std::vector<float> values;
  values.reserve(problem.shape.outputs());
  for (const OutputBits bits : fast_gemv(view_of(problem)))
    values.push_back(static_cast<float>(decode(bits, problem.output)));
  return values;
}

}  // namespace

void save_case(const std::filesystem::path& path, const SavedCase& saved) {
  TensorFile file;
  Json run{{"repeats", saved.calls.repeats}};
  std::deque<std::vector<float>> answers;
  bool is_format_1 = true;
  for (const Call& call : saved.calls.calls) {
    const std::size_t index = answers.size();
    run["calls"].push_back(settings_json(call));
    is_format_1 &= fits_format_1(call);
    for (const Role role : input_roles(call.problem.formats())) {
      const CodeMatrix& matrix = matrix_of(call.problem, role);
      file.tensors[tensor_name(index, name_of(role))] = {
          "U8", {matrix.batches, matrix.rows, matrix.row_bytes}, matrix.bytes};
    }
    const std::vector<float>& answer = answers.emplace_back(expected_outputs(call.problem));
    const Shape& shape = call.problem.shape;
    file.tensors[tensor_name(index, "expected")] = {
        "F32",
        call.placement.has_token_axis ? std::vector{shape.l, shape.n, shape.m} : std::vector{shape.l, shape.m},
        {reinterpret_cast<const std::uint8_t*>(answer.data()), answer.size() * sizeof(float)}};
  }
  file.metadata = {{"fp4check_case", std::string(is_format_1 ? kCaseFormats.front() : kCaseFormats.back())},
                   {"run", run.dump()},
                   {"contract", to_toml(saved.contract)},
                   {"kernel", printable(saved.kernel)},
                   {"property", saved.property},
                   {"diagnosis", printable(saved.diagnosis)}};
  file.metadata["causes"] = Json(saved.causes).dump(-1, ' ', false, Json::error_handler_t::replace);
  if (saved.sanitizer) file.metadata["sanitizer"] = name_of(*saved.sanitizer);
  if (saved.emulated) file.metadata["emulated"] = *saved.emulated;
  if (!saved.kernel_in_tree.empty()) file.metadata["kernel_in_tree"] = printable(saved.kernel_in_tree);
  write_safetensors(path, file);
}

SavedCase parse_case(std::span<const std::uint8_t> bytes, const std::string& name) {
  const TensorFile file = parse_safetensors(bytes, name);
  const auto refusal = [&name](const std::exception& cause) {
    return InputError(fmt::format("{}: this is not a saved case, or it is damaged: {}", name, printable(cause.what())));
  };
  try {
    return read_case(file, name);
  } catch (const Malformed& error) {
    throw refusal(error);
  } catch (const Json::exception& error) {
    throw refusal(error);
  }
}

SavedCase load_case(const std::filesystem::path& path) { return parse_case(map_file(path).bytes, path.string()); }

}  // namespace fp4check
