#include "harness/stored_json.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "harness/contract/contract.hpp"

namespace fp4check {

// The JSON library finds these by their names, for the fields of layout traits.
void to_json(stored::Json& json, Axis axis) { json = name_of(axis); }
void from_json(const stored::Json& json, Axis& axis) { axis = stored::read_name<Axis>(json, kAxisNames); }
void to_json(stored::Json& json, const std::optional<Axis>& axis) { json = axis ? stored::Json(*axis) : nullptr; }
void from_json(const stored::Json& json, std::optional<Axis>& axis) {
  if (!json.is_null()) axis = json.get<Axis>();
}

namespace stored {
namespace {

constexpr std::size_t kTraitsOfFormat1 = 6;  // Every file has their fields. Later ones are stored where they are used.

constexpr auto kTilings = std::to_array<std::string_view>({"linear", "128x4", "8x4"});
constexpr auto kGuards = std::to_array<std::string_view>({"none", "after", "before"});
constexpr auto kPoisonNames = std::to_array<std::string_view>({"zero", "nan", "large", "random"});
constexpr auto kPaddingNames =
    std::to_array<std::string_view>({"spare_nibble", "gaps", "tile_slots", "spare_rows", "surroundings"});
constexpr auto kLaunches =
    std::to_array<std::string_view>({"default_stream", "own_stream", "late_inputs", "graph", "replay", "overlapped"});
constexpr auto kOutputs = std::to_array<std::string_view>({"f16", "bf16", "f32"});

std::int64_t read_alignment(const Json& json, const char* key) {
  const std::int64_t value = read_number(json, key, 1, kMaxAlignment);
  if (!std::has_single_bit(static_cast<std::uint64_t>(value)))
    throw Malformed(fmt::format("{} is no power of two", key));
  return value;
}

Json to_json(const TensorPlacement& tensor) {
  Json json{{"tiling", spell(tensor.tiling, kTilings)},
            {"stride_alignment", tensor.stride_alignment},
            {"far_bits", tensor.far_bits},
            {"guard", spell(tensor.guard, kGuards)},
            {"alignment", tensor.alignment},
            {"poison", spell(tensor.poison, kPoisonNames)}};
  for (std::size_t i = 0; const LayoutTrait& trait : kLayoutTraits) {
    if (i++ < kTraitsOfFormat1 || trait.differs(tensor, {}))
      std::visit([&](auto field) { json[trait.stored_field] = tensor.*field; }, trait.field);
  }
  if (tensor.has_slack) json["slack"] = true;
  return json;
}

TensorPlacement read_tensor_placement(const Json& json, Role role) {
  TensorPlacement tensor;
  tensor.tiling = read_name<Tiling>(json.at("tiling"), kTilings);
  for (std::size_t i = 0; const LayoutTrait& trait : kLayoutTraits) {
    if (i++ >= kTraitsOfFormat1 && !json.contains(trait.stored_field)) continue;
    if (const auto* number = std::get_if<std::int64_t TensorPlacement::*>(&trait.field))
      std::ignore = read_number(json, trait.stored_field, tensor.**number, trait.most);  // Its default is its least.
    std::visit([&](auto field) { json.at(trait.stored_field).get_to(tensor.*field); }, trait.field);
  }
  if (!std::ranges::is_permutation(tensor.order, kUsualOrder)) throw Malformed("an order names an axis twice");
  tensor.stride_alignment = read_alignment(json, "stride_alignment");
  tensor.far_bits = static_cast<int>(read_number(json, "far_bits", tensor.far_axis ? 31 : 0, 34));
  tensor.guard = read_name<Guard>(json.at("guard"), kGuards);
  tensor.alignment = read_alignment(json, "alignment");
  tensor.poison = read_name<Poison>(json.at("poison"), kPoisonNames);
  tensor.has_slack = json.value("slack", false);
  if ((tensor.tiling != Tiling::kLinear && !is_scale(role)) ||
      ((tensor.broadcast || tensor.has_slack) && role == Role::kC)) {
    throw Malformed(fmt::format("{} cannot be laid out that way", name_of(role)));
  }
  return tensor;
}

std::vector<std::int64_t> read_places(const Json& json, const char* key, std::int64_t count, std::int64_t size) {
  auto places = json.at(key).get<std::vector<std::int64_t>>();
  if (std::ssize(places) != count || places.front() < 0 || places.back() >= size ||
      std::ranges::adjacent_find(places, std::greater_equal()) != places.end())
    throw Malformed(fmt::format("its {} do not fit the shape that they are spread over", key));
  return places;
}

Spread read_spread(const Json& json, const Call& call) {
  const Shape& own = call.problem.shape;
  const Shape shape{read_number(json, "m", 1, kMaxM), own.k, read_number(json, "l", 1, kMaxL),
                    read_number(json, "n", 1, call.placement.has_token_axis ? kMaxN : 1)};
  if (!within_spread_limits(shape, call.placement.b_rows) || own.outputs() > Spread::kMostOutputs ||
      std::max(own.m, own.n) * own.l > Spread::kMostRows)
    throw Malformed("its shape is past the tool's limits");
  const auto is_plain = [](const TensorPlacement& tensor) {
    return tensor.order == kUsualOrder && tensor.step == 1 && !tensor.broadcast && !tensor.far_axis &&
           std::max(tensor.row_gap, tensor.batch_gap) <= 1;
  };
  const TensorPlacement& c = call.placement[Role::kC];
  if (!std::ranges::all_of(call.placement.tensors, is_plain) || c.row_gap + c.batch_gap > 0 ||
      call.launch > Launch::kOwnStream)
    throw Malformed("a spread call cannot be laid out or launched that way");
  return {shape,
          read_places(json, "rows", own.m, shape.m),
          read_places(json, "batches", own.l, shape.l),
          read_places(json, "tokens", own.n, shape.n),
          read_number(json, "work", 1, std::int64_t{1} << 32),
          json.value("many_sms", false)};
}

}  // namespace

std::int64_t read_number(const Json& json, const char* key, std::int64_t least, std::int64_t most) {
  const Json& value = json.at(key);
  if (!value.is_number_integer() || value.get<std::int64_t>() < least || value.get<std::int64_t>() > most) {
    throw Malformed(fmt::format("{} must be a whole number from {} to {}", key, least, most));
  }
  return value.get<std::int64_t>();
}

Json settings_json(const Call& call) {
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
  if (call.placement.has_token_axis) json["n"] = problem.shape.n;
  if (problem.formats() != Formats()) json["operands"] = {problem.a.format->name, problem.b.format->name};
  if (call.placement.tuning != 0) json["tuning"] = call.placement.tuning;
  if (call.placement.is_in_lockstep) json["lockstep"] = true;
  if (const std::optional<Spread>& spread = call.spread) {
    json["spread"] = {{"m", spread->shape.m}, {"l", spread->shape.l},       {"n", spread->shape.n},
                      {"rows", spread->rows}, {"batches", spread->batches}, {"tokens", spread->tokens},
                      {"work", spread->work}};
    if (spread->has_many_sms) json["spread"]["many_sms"] = true;
  }
  for (const Padding padding : kPaddings) {
    if (call.placement.poisons(padding)) json["poisoned"].push_back(spell(padding, kPaddingNames));
  }
  for (const Role role : kRoles) json["placement"][std::string(name_of(role))] = to_json(call.placement[role]);
  return json;
}

bool fits_format_1(const Call& call) {
  return !call.placement.has_token_axis && call.problem.formats() == Formats() && !call.spread &&
         call.placement.tuning == 0 && !call.placement.is_in_lockstep && call.launch <= Launch::kGraph &&
         std::ranges::none_of(call.placement.tensors, &TensorPlacement::has_slack);
}

Call read_settings(const Json& json) {
  Call call;
  Problem& problem = call.problem;
  problem.shape = {read_number(json, "m", 1, kMaxM), read_number(json, "k", 1, kMaxK),
                   read_number(json, "l", 1, kMaxL)};
  call.placement.has_token_axis = json.contains("n");
  if (call.placement.has_token_axis) problem.shape.n = read_number(json, "n", 1, kMaxN);
  if (json.contains("operands")) {
    problem.a.format = format_named(json.at("operands").at(0).get<std::string>());
    problem.b.format = format_named(json.at("operands").at(1).get<std::string>());
    if (!contains(all_pairs(), problem.formats())) throw Malformed("its operands are no pair of formats that is known");
  }
  call.placement.b_rows = read_number(json, "b_rows", 1, kMaxVectorRows);
  if (!within_limits(problem.shape, call.placement.b_rows)) throw Malformed("its shape is past the tool's limits");
  const auto alpha = json.at("alpha").get<double>();
  if (std::abs(alpha) > std::numeric_limits<float>::max()) throw Malformed("alpha is not finite");
  problem.alpha = static_cast<float>(alpha);
  problem.output = read_name<OutputType>(json.at("output"), kOutputs);
  call.launch = read_name<Launch>(json.at("launch"), kLaunches);
  if (json.contains("tuning")) call.placement.tuning = read_number(json, "tuning", 0, 1 << 20);
  call.placement.is_in_lockstep = json.value("lockstep", false);
  call.placement.shared_memory = read_name<Poison>(json.at("shared_memory"), kPoisonNames);
  for (const Json& name : json.at("poisoned")) call.placement.poisons(read_name<Padding>(name, kPaddingNames)) = true;
  for (const Role role : kRoles) {
    call.placement[role] = read_tensor_placement(json.at("placement").at(std::string(name_of(role))), role);
    const Extents extents = extents_of(role, problem, call.placement);
    TensorPlacement compact = call.placement[role];
    if (is_far(compact, extents)) compact.far_axis.reset();
    if (bytes_spanned(layout_of(compact, extents), extents) > kMaxElements * extents.element_bytes)
      throw Malformed("a layout is too large");
  }
  if (json.contains("spread")) call.spread = read_spread(json.at("spread"), call);
  return call;
}

}  // namespace stored
}  // namespace fp4check
