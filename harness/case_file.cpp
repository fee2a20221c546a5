#include "harness/case_file.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>

#include "harness/text.hpp"
#include "reference/errors.hpp"
#include "reference/files.hpp"
#include "reference/gemv.hpp"
#include "reference/safetensors.hpp"

namespace fp4check {
namespace {

using Json = nlohmann::json;
using Names = std::span<const std::string_view>;

constexpr std::string_view kCaseFormat = "1";
constexpr std::int64_t kMaxRepeats = 1 << 20;
constexpr std::int64_t kMaxGap = 1 << 20;

// These spellings are part of the format. Each list is in its enumeration's order.
constexpr auto kTilings = std::to_array<std::string_view>({"linear", "128x4", "8x4"});
constexpr auto kAxes = std::to_array<std::string_view>({"column", "row", "batch"});
constexpr auto kGuards = std::to_array<std::string_view>({"none", "after", "before"});
constexpr auto kPoisonNames = std::to_array<std::string_view>({"zero", "nan", "large", "random"});
constexpr auto kPaddingNames =
    std::to_array<std::string_view>({"spare_nibble", "gaps", "tile_slots", "spare_rows", "surroundings"});
constexpr auto kLaunches = std::to_array<std::string_view>({"default_stream", "own_stream", "late_inputs", "graph"});
constexpr auto kOutputs = std::to_array<std::string_view>({"f16", "bf16", "f32"});

class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename Enum>
std::string spell(Enum value, Names names) {
  return std::string(names[static_cast<std::size_t>(value)]);
}

template <typename Enum>
Enum read_name(const Json& json, Names names) {
  const auto text = json.get<std::string>();
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) throw Malformed(fmt::format("'{}' is not a known name", text));
  return static_cast<Enum>(found - names.begin());
}

std::int64_t read_number(const Json& json, const char* key, std::int64_t least, std::int64_t most) {
  const Json& value = json.at(key);
  if (!value.is_number_integer() || value.get<std::int64_t>() < least || value.get<std::int64_t>() > most) {
    throw Malformed(fmt::format("{} must be a whole number from {} to {}", key, least, most));
  }
  return value.get<std::int64_t>();
}

std::int64_t read_alignment(const Json& json, const char* key) {
  const std::int64_t value = read_number(json, key, 1, kMaxAlignment);
  if (!std::has_single_bit(static_cast<std::uint64_t>(value)))
    throw Malformed(fmt::format("{} is no power of two", key));
  return value;
}

Json to_json(const TensorPlacement& tensor) {
  Json order = Json::array();
  for (const Axis axis : tensor.order) order.push_back(spell(axis, kAxes));
  return {{"tiling", spell(tensor.tiling, kTilings)},
          {"order", order},
          {"step", tensor.step},
          {"row_gap", tensor.row_gap},
          {"batch_gap", tensor.batch_gap},
          {"stride_alignment", tensor.stride_alignment},
          {"broadcast", tensor.broadcast},
          {"far_axis", tensor.far_axis ? Json(spell(*tensor.far_axis, kAxes)) : Json()},
          {"far_bits", tensor.far_bits},
          {"guard", spell(tensor.guard, kGuards)},
          {"alignment", tensor.alignment},
          {"poison", spell(tensor.poison, kPoisonNames)}};
}

TensorPlacement read_tensor_placement(const Json& json, Role role) {
  TensorPlacement tensor;
  tensor.tiling = read_name<Tiling>(json.at("tiling"), kTilings);
  for (std::size_t i = 0; i < tensor.order.size(); ++i)
    tensor.order[i] = read_name<Axis>(json.at("order").at(i), kAxes);
  if (!std::ranges::is_permutation(tensor.order, kUsualOrder)) throw Malformed("an order names an axis twice");
  tensor.step = read_number(json, "step", 1, kMaxAlignment);
  tensor.row_gap = read_number(json, "row_gap", 0, kMaxGap);
  tensor.batch_gap = read_number(json, "batch_gap", 0, kMaxGap);
  tensor.stride_alignment = read_alignment(json, "stride_alignment");
  tensor.broadcast = json.at("broadcast").get<bool>();
  if (!json.at("far_axis").is_null()) tensor.far_axis = read_name<Axis>(json.at("far_axis"), kAxes);
  tensor.far_bits = static_cast<int>(read_number(json, "far_bits", tensor.far_axis ? 31 : 0, 34));
  tensor.guard = read_name<Guard>(json.at("guard"), kGuards);
  tensor.alignment = read_alignment(json, "alignment");
  tensor.poison = read_name<Poison>(json.at("poison"), kPoisonNames);
  if ((tensor.tiling != Tiling::kLinear && !is_scale(role)) || (tensor.broadcast && role == Role::kC)) {
    throw Malformed(fmt::format("{} cannot be laid out that way", name_of(role)));
  }
  return tensor;
}

Json to_json(const Call& call) {
  const Problem& problem = call.problem;
  Json json{{"m", problem.shape.m},
            {"k", problem.shape.k},
            {"l", problem.shape.l},
            {"alpha", problem.alpha},
            {"output", spell(problem.output, kOutputs)},
            {"launch", spell(call.launch, kLaunches)},
            {"b_rows", call.placement.b_rows},
            {"shared_memory", spell(call.placement.shared_memory, kPoisonNames)},
            {"poisoned", Json::array()}};
  for (const Padding padding : kPaddings) {
    if (call.placement.poisons(padding)) json["poisoned"].push_back(spell(padding, kPaddingNames));
  }
  for (const Role role : kRoles) json["placement"][std::string(name_of(role))] = to_json(call.placement[role]);
  return json;
}

std::string tensor_name(std::size_t call, std::string_view part) { return fmt::format("{}.{}", call, part); }

ByteMatrix read_matrix(const TensorFile& file, const std::string& name, const Extents& extents) {
  const auto found = file.tensors.find(name);
  if (found == file.tensors.end()) throw Malformed(fmt::format("the tensor {} is missing", name));
  if (found->second.dtype != "U8" ||
      found->second.shape != std::vector{extents.batches, extents.rows, extents.columns}) {
    throw Malformed(
        fmt::format("the tensor {} is not U8 [{}, {}, {}]", name, extents.batches, extents.rows, extents.columns));
  }
  ByteMatrix matrix(extents.rows, extents.columns, extents.batches);
  std::ranges::copy(found->second.bytes, matrix.bytes.begin());
  return matrix;
}

Call read_call(const Json& json, const TensorFile& file, std::size_t index) {
  Call call;
  Problem& problem = call.problem;
  problem.shape = {read_number(json, "m", 1, kMaxM), read_number(json, "k", 1, kMaxK),
                   read_number(json, "l", 1, kMaxL)};
  call.placement.b_rows = read_number(json, "b_rows", 1, kMaxVectorRows);
  if (!within_limits(problem.shape, call.placement.b_rows)) throw Malformed("its shape is past the tool's limits");
  const auto alpha = json.at("alpha").get<double>();
  if (std::abs(alpha) > std::numeric_limits<float>::max()) throw Malformed("alpha is not finite");
  problem.alpha = static_cast<float>(alpha);
  problem.output = read_name<OutputType>(json.at("output"), kOutputs);
  call.launch = read_name<Launch>(json.at("launch"), kLaunches);
  call.placement.shared_memory = read_name<Poison>(json.at("shared_memory"), kPoisonNames);
  for (const Json& name : json.at("poisoned")) call.placement.poisons(read_name<Padding>(name, kPaddingNames)) = true;
  for (const Role role : kRoles) {
    call.placement[role] = read_tensor_placement(json.at("placement").at(std::string(name_of(role))), role);
    const Extents extents = extents_of(role, problem.shape, problem.output, call.placement.b_rows);
    TensorPlacement compact = call.placement[role];
    if (is_far(compact, extents)) compact.far_axis.reset();
    if (bytes_spanned(layout_of(compact, extents), extents) > kMaxElements) throw Malformed("a layout is too large");
  }
  for (const Role role : kInputRoles) {
    matrix_of(problem, role) =
        read_matrix(file, tensor_name(index, name_of(role)), extents_of(role, problem.shape, problem.output, 1));
  }
  return call;
}

SavedCase read_case(const TensorFile& file, const std::string& name) {
  const auto field = [&file](const char* key) {
    const auto found = file.metadata.find(key);
    if (found == file.metadata.end()) throw Malformed(fmt::format("its header has no '{}'", key));
    return found->second;
  };
  if (field("fp4check_case") != kCaseFormat) {
    throw InputError(fmt::format("{}: it has format {}, and this fp4check reads format {}; upgrade fp4check", name,
                                 printable(field("fp4check_case")), kCaseFormat));
  }
  SavedCase saved{.contract = parse_contract(field("contract"), name + " (its contract)"),
                  .kernel = field("kernel"),
                  .property = field("property"),
                  .diagnosis = field("diagnosis")};
  const Json run = Json::parse(field("run"));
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
  for (const Call& call : saved.calls.calls) {
    const std::size_t index = answers.size();
    run["calls"].push_back(to_json(call));
    for (const Role role : kInputRoles) {
      const ByteMatrix& matrix = matrix_of(call.problem, role);
      file.tensors[tensor_name(index, name_of(role))] = {
          "U8", {matrix.batches, matrix.rows, matrix.columns}, matrix.bytes};
    }
    const std::vector<float>& answer = answers.emplace_back(expected_outputs(call.problem));
    file.tensors[tensor_name(index, "expected")] = {
        "F32",
        {call.problem.shape.l, call.problem.shape.m},
        {reinterpret_cast<const std::uint8_t*>(answer.data()), answer.size() * sizeof(float)}};
  }
  file.metadata = {{"fp4check_case", std::string(kCaseFormat)},
                   {"run", run.dump()},
                   {"contract", to_toml(saved.contract)},
                   {"kernel", printable(saved.kernel)},
                   {"property", saved.property},
                   {"diagnosis", printable(saved.diagnosis)}};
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
