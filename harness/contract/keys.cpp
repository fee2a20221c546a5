#include "harness/contract/keys.hpp"

#include "harness/contract/breaches.hpp"
#include "harness/contract/toml_entry.hpp"

namespace fp4check {
namespace {

enum class ScalePadding : std::uint8_t { kAny, kZero };
constexpr std::string_view name_of(ScalePadding padding) { return padding == ScalePadding::kAny ? "any" : "zero"; }

template <typename Value>
std::string toml_text(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return quoted_names(std::array{value});
  } else if constexpr (std::is_same_v<Value, Shape>) {
    return fmt::format("[{}, {}, {}]", value.m, value.k, value.l);
  } else if constexpr (std::ranges::range<Value>) {
    std::vector<std::string> items(value.size());
    std::ranges::transform(value, items.begin(), toml_text<typename Value::value_type>);
    return fmt::format("[{}]", fmt::join(items, ", "));
  } else if constexpr (requires { value.has_value(); }) {
    return toml_text(*value);
  } else {
    return fmt::to_string(value);
  }
}

// `reader` is a method of TomlEntry, and `limits` are its arguments.
template <typename Value, typename Reader, typename... Limits>
TomlForm printed(Value Contract::* field, Reader reader, const Limits&... limits) {
  return {[=](const TomlEntry& entry, Contract& contract) { contract.*field = (entry.*reader)(limits...); },
          [=](const Contract& contract) { return toml_text(contract.*field); }};
}

// A new key takes this form, so that earlier releases can read the contracts that leave it at its default.
template <typename Value, typename... Reading>
TomlForm printed_if_set(Value Contract::* field, const Reading&... reading) {
  return {printed(field, reading...).read, [=](const Contract& contract) {
            return contract.*field == Contract().*field ? std::nullopt : std::optional(toml_text(contract.*field));
          }};
}

template <typename Value>
ContractEdit set_to(Value Contract::* field, const std::type_identity_t<Value>& value) {
  return [=](Contract& contract) { contract.*field = value; };
}

// Adds each entry of the default list, which holds them all.
template <typename Value>
EachStep adding_each(std::vector<Value> Contract::* field) {
  const Contract full;
  EachStep widening;
  for (const Value value : full.*field) {
    widening.steps.emplace_back([=](Contract& contract) {
      std::vector<Value>& list = contract.*field;
      if (!contains(list, value)) list.insert(std::ranges::upper_bound(list, value), value);
    });
  }
  return widening;
}

Bisection through_each_scale() {
  Bisection widening;
  const ElementType& type = Formats().a->scale;
  for (int scale = type.one(); scale <= type.largest(); ++scale)
    widening.steps.push_back(set_to(&Contract::max_scale, type.decode(scale)));
  return widening;
}

bool layout_is_allowed(Role role, const TensorPlacement& tensor, const Contract& contract) {
  const std::vector<LayoutKind> kinds = layout_kinds(tensor);
  if (kinds.front() != LayoutKind::kDense) {
    return std::ranges::all_of(kinds, [&contract](LayoutKind kind) { return contract.allows(kind); });
  }
  // The usual order and a step of one are special cases of the last two kinds. Only padding can be demanded.
  return contract.allows(LayoutKind::kDense) || !contract.allows(LayoutKind::kPadded) || role == Role::kC;
}

struct ScaleRange {
  std::uint8_t largest = 0;
  bool nan = false, sign = false;
};

ScaleRange range_of(const Problem& problem) {
  ScaleRange range;
  for (const Operand* operand : {&problem.a, &problem.b}) {
    const ElementType& type = operand->format->scale;
    for (const Code code : operand->scales.distinct_codes()) {
      range.largest = std::max<Code>(range.largest, type.is_nan(code) ? 0 : type.magnitude(code));
      range.nan |= type.is_nan(code);
      range.sign |= type.is_negative(code);
    }
  }
  return range;
}

template <typename Value>
std::vector<CallEdit> on_each(std::initializer_list<Role> roles, Value TensorPlacement::* trait,
                              std::type_identity_t<Value> value) {
  std::vector<CallEdit> edits;
  for (const Role role : roles)
    edits.emplace_back([=](Call& call, const Contract&) { call.placement[role].*trait = value; });
  return edits;
}

std::vector<CallEdit> other_layouts() {
  return joined({on_each({Role::kA, Role::kSfa}, &TensorPlacement::row_gap, 64),
                 on_each({Role::kA}, &TensorPlacement::order, {Axis::kRow, Axis::kColumn, Axis::kBatch}),
                 on_each({Role::kB}, &TensorPlacement::broadcast, true)});
}

std::vector<CallEdit> each_scale_layout() {
  std::vector<CallEdit> edits;
  for (const Tiling tiling : Contract().scale_layouts)
    edits = joined({edits, on_each({Role::kSfa, Role::kSfb}, &TensorPlacement::tiling, tiling)});
  return edits;
}

std::vector<CallEdit> each_output() {
  std::vector<CallEdit> edits;
  for (const OutputType output : Contract().outputs)
    edits.emplace_back([output](Call& call, const Contract&) { call.problem.output = output; });
  return edits;
}

std::vector<Shape> between_m_multiples(const Shape& usual, const Contract& contract) {
  const std::int64_t k = usual.k;
  return {{usual.m + 2, k, usual.l}, {usual.m + 1, k, 1}, {contract.m_multiple / 2, k, usual.l}, {1, k, 1}};
}

std::vector<Shape> between_k_multiples(const Shape& usual, const Contract& contract) {
  const std::int64_t block = contract.formats.block_size();
  const std::int64_t m = usual.m;
  const std::int64_t short_k = contract.k_multiple > block ? contract.k_multiple - block : contract.k_multiple / 2;
  return {
      {m, short_k, usual.l}, {m, short_k, 1}, {m, usual.k + block, usual.l}, {m, usual.k + 2, 1}, {m, usual.k + 1, 1}};
}

// In both kinds of size key, `allows` lets a listed shape through whatever the key says.
ContractKey multiple_key(std::string_view name, std::int64_t Contract::* multiple, std::int64_t Shape::* size,
                         std::int64_t most, ShapesOutside shapes_outside) {
  return {.name = name,
          .toml = printed(multiple, &TomlEntry::count, most),
          .is_breached =
              [=](const Call& call, const Contract& contract) {
                return call.problem.shape.*size % contract.*multiple != 0 && !contract.allows(call.problem.shape);
              },
          .widening = Division{multiple},
          .shapes_outside = std::move(shapes_outside)};
}

ContractKey limit_key(std::string_view name, std::int64_t Contract::* limit, std::int64_t Shape::* size,
                      std::int64_t most) {
  return {.name = name,
          .toml = printed_if_set(limit, &TomlEntry::limit, most),
          .is_breached =
              [=](const Call& call, const Contract& contract) {
                return call.problem.shape.*size > contract.*limit && !contract.allows(call.problem.shape);
              },
          .narrow = [=](Contract& contract) { contract.*limit = contract.smallest_shape().*size; },
          .widening = SizeLimit{limit, size},
          .shapes_outside =
              [=](const Shape&, const Contract& contract) {
                Shape shape = contract.smallest_shape();
                shape.*size = round_up(contract.*limit + 1, shape.*size);
                return std::vector{shape};
              }};
}

}  // namespace

// The formatter would double the length of this table.
// clang-format off
const std::vector<ContractKey>& contract_keys() {  // NOLINT(readability-function-size): it is one table.
  static const std::vector<ContractKey> keys{
    {.name = "device",
     .toml = printed(&Contract::device, &TomlEntry::one_of<DeviceKind>,
                     std::vector{DeviceKind::kCuda, DeviceKind::kCpu})},
    {.name = "accumulate",
     .toml = printed(&Contract::accumulate, &TomlEntry::one_of<Accumulator>,
                     std::vector{Accumulator::kFp16, Accumulator::kFp32, Accumulator::kExact}),
     .narrow = set_to(&Contract::accumulate, Accumulator::kFp16),
     .widening = StepsInOrder{{set_to(&Contract::accumulate, Accumulator::kFp32),
                               set_to(&Contract::accumulate, Accumulator::kExact)}}},
    multiple_key("m_multiple", &Contract::m_multiple, &Shape::m, kMaxM, between_m_multiples),
    multiple_key("k_multiple", &Contract::k_multiple, &Shape::k, kMaxK, between_k_multiples),
    limit_key("max_m", &Contract::max_m, &Shape::m, kMaxM),
    limit_key("max_k", &Contract::max_k, &Shape::k, kMaxK),
    limit_key("max_l", &Contract::max_l, &Shape::l, kMaxL),
    {.name = "alignment",
     .toml = printed(&Contract::alignment, &TomlEntry::alignment),
     .is_breached = [](const Call& call, const Contract& contract) {
       return std::ranges::any_of(call.placement.tensors, [&](const TensorPlacement& tensor) {
         return std::min(tensor.alignment, tensor.stride_alignment) < contract.alignment;
       });
     },
     .narrow = set_to(&Contract::alignment, kRoomyAlignment),
     .widening = Division{&Contract::alignment},
     .edits_outside = on_each({Role::kA, Role::kB, Role::kSfa}, &TensorPlacement::alignment, 1)},
    {.name = "layouts",
     .toml = printed(&Contract::layouts, &TomlEntry::some_of<LayoutKind>, Contract().layouts),
     .is_breached = [](const Call& call, const Contract& contract) {
       const auto is_allowed = [&](Role role) { return layout_is_allowed(role, call.placement[role], contract); };
       return !std::ranges::all_of(kRoles, is_allowed);
     },
     .narrow = set_to(&Contract::layouts, {LayoutKind::kDense}),
     .widening = adding_each(&Contract::layouts),
     .edits_outside = other_layouts()},
    {.name = "scale_layouts",
     .toml = printed(&Contract::scale_layouts, &TomlEntry::some_of<Tiling>, Contract().scale_layouts),
     .is_breached = [](const Call& call, const Contract& contract) {
       const auto is_allowed = [&](Role role) { return contains(contract.scale_layouts, call.placement[role].tiling); };
       return !std::ranges::all_of(kScaleRoles, is_allowed);
     },
     .narrow = set_to(&Contract::scale_layouts, {Tiling::kLinear}),
     .widening = adding_each(&Contract::scale_layouts),
     .edits_outside = each_scale_layout()},
    {.name = "scale_padding",
     .toml = {.read = [](const TomlEntry& entry, Contract& contract) {
                const auto padding = entry.one_of<ScalePadding>({ScalePadding::kAny, ScalePadding::kZero});
                contract.zero_scale_padding = padding == ScalePadding::kZero;
              },
              .print = [](const Contract& contract) {
                return toml_text(contract.zero_scale_padding ? ScalePadding::kZero : ScalePadding::kAny);
              }},
     .is_breached = [](const Call& call, const Contract& contract) {
       return contract.zero_scale_padding && call.placement.poisons(Padding::kTileSlots);
     },
     .narrow = set_to(&Contract::zero_scale_padding, true),
     .widening = EachStep{{set_to(&Contract::zero_scale_padding, false)}},
     .edits_outside = {[](Call& call, const Contract& contract) {
       call.placement.poisons(Padding::kTileSlots) = true;
       for (const Role role : kScaleRoles) call.placement[role].tiling = contract.scale_layouts.back();
     }}},
    {.name = "outputs",
     .toml = printed(&Contract::outputs, &TomlEntry::some_of<OutputType>, Contract().outputs),
     .is_breached = [](const Call& call, const Contract& contract) {
       return !contains(contract.outputs, call.problem.output);
     },
     .narrow = set_to(&Contract::outputs, {OutputType::kF16}),
     .widening = adding_each(&Contract::outputs),
     .edits_outside = each_output()},
    {.name = "alpha",
     .toml = printed(&Contract::alpha, &TomlEntry::flag),
     .is_breached = [](const Call& call, const Contract& contract) {
       return !contract.alpha && call.problem.alpha != 1;
     },
     .narrow = set_to(&Contract::alpha, false),
     .widening = EachStep{{set_to(&Contract::alpha, true)}},
     .edits_outside = {[](Call& call, const Contract&) { call.problem.alpha = 0.5; }}},
    {.name = "b_rows",
     .toml = printed(&Contract::b_rows, &TomlEntry::count, kMaxVectorRows),
     .is_breached = [](const Call& call, const Contract& contract) { return call.placement.b_rows != contract.b_rows; },
     .widening = EachStep{{set_to(&Contract::b_rows, 1)}}},
    {.name = "streams",
     .toml = printed(&Contract::streams, &TomlEntry::flag),
     .is_breached = [](const Call& call, const Contract& contract) {
       return !contract.streams && call.launch != Launch::kDefaultStream;
     },
     .narrow = set_to(&Contract::streams, false),
     .widening = EachStep{{set_to(&Contract::streams, true)}}},
    {.name = "max_scale",
     .toml = printed(&Contract::max_scale, &TomlEntry::scale),
     .is_breached = [](const Call& call, const Contract& contract) {
       return range_of(call.problem).largest > contract.largest_scale();
     },
     .narrow = set_to(&Contract::max_scale, 1),
     .widening = through_each_scale()},
    {.name = "nan_scales",
     .toml = printed(&Contract::nan_scales, &TomlEntry::flag),
     .is_breached = [](const Call& call, const Contract& contract) {
       return !contract.nan_scales && range_of(call.problem).nan;
     },
     .widening = EachStep{{set_to(&Contract::nan_scales, true)}}},
    {.name = "signed_scales",
     .toml = printed(&Contract::signed_scales, &TomlEntry::flag),
     .is_breached = [](const Call& call, const Contract& contract) {
       return !contract.signed_scales && range_of(call.problem).sign;
     },
     .widening = EachStep{{set_to(&Contract::signed_scales, true)}}},
    {.name = "shapes", .toml = printed_if_set(&Contract::shapes, &TomlEntry::shapes)},
    {.name = "max_error", .format = 2, .toml = printed_if_set(&Contract::max_error, &TomlEntry::share)},
  };
  return keys;
}
// clang-format on

const ContractKey& contract_key(std::string_view name) {
  const std::vector<ContractKey>& keys = contract_keys();
  return keys.at(std::ranges::find(keys, name, &ContractKey::name) - keys.begin());
}

std::vector<const ContractKey*> keys_starting_with(std::initializer_list<std::string_view> names) {
  std::vector<const ContractKey*> keys;
  for (const std::string_view name : names) keys.push_back(&contract_key(name));
  for (const ContractKey& key : contract_keys()) {
    if (!contains(names, key.name)) keys.push_back(&key);
  }
  return keys;
}

const std::vector<const ContractKey*>& keys_in_breach_order() {
  static const auto keys = keys_starting_with({"m_multiple", "k_multiple", "max_m", "max_k", "max_l", "layouts"});
  return keys;
}

}  // namespace fp4check
