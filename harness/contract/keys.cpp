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
    return fmt::format(fmt::runtime(value.n == 1 ? "[{}, {}, {}]" : "[{}, {}, {}, {}]"), value.m, value.k, value.l,
                       value.n);
  } else if constexpr (std::is_same_v<Value, Formats>) {
    return fmt::format("[{}]", quoted_names(std::array{value.a, value.b}));
  } else if constexpr (std::is_same_v<Value, ExponentRange>) {
    return fmt::format("[{}, {}]", value.least, value.most);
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
  for (Code scale = kE4m3.one(); scale <= kE4m3.largest(); ++scale)
    widening.steps.push_back(set_to(&Contract::max_scale, kE4m3.decode(scale)));
  return widening;
}

Bisection through_each_small_scale() {
  Bisection widening;
  for (Code scale = kE4m3.one(); scale > kE4m3.least_positive(); --scale)
    widening.steps.push_back(set_to(&Contract::min_scale, kE4m3.decode(scale)));
  widening.steps.push_back(set_to(&Contract::min_scale, 0));
  return widening;
}

bool has_scales_of(const ElementType& type, const Contract& contract) {
  return std::ranges::any_of(contract.operands, [&type](const Formats& pair) {
    return std::ranges::any_of(scale_roles(pair), [&](Role role) { return &type_of(role, pair) == &type; });
  });
}

// Each end by itself. Past the default range, few kernels have anything to gain.
Bisections through_each_exponent() {
  Bisections widening;
  for (const int sign : {-1, 1}) {
    Bisection& end = widening.each.emplace_back();
    for (int size = 0; size <= Contract().scale_exponents.most; ++size) {
      end.steps.emplace_back([=](Contract& contract) {
        (sign < 0 ? contract.scale_exponents.least : contract.scale_exponents.most) = sign * size;
      });
    }
  }
  return widening;
}

EachStep adding_each_pair() {
  EachStep widening;
  for (const Formats& pair : all_pairs()) {
    widening.steps.emplace_back([pair](Contract& contract) {
      if (!contains(contract.operands, pair))
        contract.operands.insert(std::ranges::upper_bound(contract.operands, pair), pair);
    });
  }
  return widening;
}

bool tiling_is_allowed(Role role, const Call& call, const Contract& contract) {
  return !format_of(role, call.problem.formats()).has_scales ||
         contains(contract.tilings_of(role), call.placement[role].tiling);
}

// Adds each tiling to one operand's own list, which is dropped again where it says nothing new.
ContractKey own_tilings_key(std::string_view name, std::vector<Tiling> Contract::* field, Role role) {
  EachStep widening;
  for (const Tiling tiling : Contract().scale_layouts) {
    widening.steps.emplace_back([=](Contract& contract) {
      const auto has_the_tensor = [role](const Formats& pair) { return format_of(role, pair).has_scales; };
      if (std::ranges::none_of(contract.operands, has_the_tensor)) return;
      std::vector<Tiling> list = contract.tilings_of(role);
      if (!contains(list, tiling)) list.insert(std::ranges::upper_bound(list, tiling), tiling);
      contract.*field = list == contract.scale_layouts ? std::vector<Tiling>() : list;
    });
  }
  std::vector<CallEdit> edits;
  for (const Tiling tiling : Contract().scale_layouts)
    edits.emplace_back([=](Call& call, const Contract&) { call.placement[role].tiling = tiling; });
  return {.name = name,
          .format = 2,
          .toml = printed_if_set(field, &TomlEntry::some_of<Tiling>, Contract().scale_layouts),
          .is_breached =
              [=](const Call& call, const Contract& contract) {
                return !(contract.*field).empty() && !tiling_is_allowed(role, call, contract);
              },
          .widening = widening,
          .edits_outside = edits};
}

bool layout_is_allowed(Role role, const TensorPlacement& tensor, const Contract& contract) {
  const std::vector<LayoutKind> kinds = layout_kinds(tensor);
  if (kinds.front() != LayoutKind::kDense) {
    return std::ranges::all_of(kinds, [&contract](LayoutKind kind) { return contract.allows(kind); });
  }
  // The usual order and a step of one are special cases of the last two kinds. Only padding can be demanded.
  return contract.allows(LayoutKind::kDense) || !contract.allows(LayoutKind::kPadded) || role == Role::kC;
}

// Whether any scale of the call meets test(type, code).
template <typename Test>
bool has_scale(const Call& call, Test test) {
  return std::ranges::any_of(std::array{&call.problem.a.scales, &call.problem.b.scales}, [&](const CodeMatrix* scales) {
    return !scales->bytes.empty() &&
           std::ranges::any_of(scales->distinct_codes(), [&](Code code) { return test(*scales->type, code); });
  });
}

// `side` is -1 for scales below the contract's least, 1 for those above its largest, and 0 for either.
auto has_scale_outside(const ElementType& sought, int side) {
  return [&sought, side](const Call& call, const Contract& contract) {
    return has_scale(call, [&](const ElementType& type, Code code) {
      if (&type != &sought || type.is_nan(code) || type.decode(code) == 0) return false;
      return (side <= 0 && type.magnitude(code) < contract.least_scale(type)) ||
             (side >= 0 && type.magnitude(code) > contract.largest_scale(type));
    });
  };
}

// Gives every E4M3 scale of a the largest code below the contract's least.
void put_scales_below_the_least(Call& call, const Contract& contract) {
  if (call.problem.a.scales.type == &kE4m3) call.problem.a.scales.fill(contract.least_scale(kE4m3) - 1);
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
  const std::int64_t n = usual.n;
  return {{usual.m + 2, k, usual.l, n}, {usual.m + 1, k, 1, n}, {contract.m_multiple / 2, k, usual.l, n}, {1, k, 1, n}};
}

std::vector<Shape> between_k_multiples(const Shape& usual, const Contract& contract) {
  const std::int64_t block = contract.formats().block_size();
  const std::int64_t m = usual.m;
  const std::int64_t short_k = contract.k_multiple > block ? contract.k_multiple - block : contract.k_multiple / 2;
  const std::int64_t n = usual.n;
  return {{m, short_k, usual.l, n},
          {m, short_k, 1, n},
          {m, usual.k + block, usual.l, n},
          {m, usual.k + 2, 1, n},
          {m, usual.k + 1, 1, n}};
}

std::vector<Shape> between_n_multiples(const Shape& usual, const Contract& contract) {
  return {{usual.m, usual.k, usual.l, contract.n_multiple - 1}, {usual.m, usual.k, 1, contract.n_multiple + 1}};
}

// In both kinds of size key, `allows` lets a listed shape through whatever the key says.
ContractKey multiple_key(std::string_view name, std::int64_t Contract::* multiple, std::int64_t Shape::* size,
                         std::int64_t most, ShapesOutside shapes_outside, std::int64_t format = 1) {
  return {.name = name,
          .format = format,
          .toml = format == 1 ? printed(multiple, &TomlEntry::count, most)
                              : printed_if_set(multiple, &TomlEntry::count, most),
          .is_breached =
              [=](const Call& call, const Contract& contract) {
                return call.shape().*size % contract.*multiple != 0 && !contract.allows(call.shape());
              },
          .widening = Division{multiple},
          .shapes_outside = std::move(shapes_outside)};
}

ContractKey limit_key(std::string_view name, std::int64_t Contract::* limit, std::int64_t Shape::* size,
                      std::int64_t most, std::int64_t format = 1) {
  return {.name = name,
          .format = format,
          .toml = printed_if_set(limit, &TomlEntry::limit, most),
          .is_breached =
              [=](const Call& call, const Contract& contract) {
                return call.shape().*size > contract.*limit && !contract.allows(call.shape());
              },
          .narrow = [=](Contract& contract) { contract.*limit = contract.smallest_shape().*size; },
          .widening = SizeLimit{limit, size, most},
          .shapes_outside =
              [=](const Shape&, const Contract& contract) {
                Shape shape = contract.smallest_shape();
                shape.*size = round_up(contract.*limit + 1, shape.*size);
                // A kernel that knows nothing of tokens is never handed any.
                return shape.n > 1 && !contract.has_tokens() ? std::vector<Shape>() : std::vector{shape};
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
                     std::vector{Accumulator::kBf16, Accumulator::kFp16, Accumulator::kFp32, Accumulator::kExact}),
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
       return (contract.sfa_layouts.empty() && !tiling_is_allowed(Role::kSfa, call, contract)) ||
              (contract.sfb_layouts.empty() && !tiling_is_allowed(Role::kSfb, call, contract));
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
       for (const Role role : kScaleRoles) call.placement[role].tiling = contract.tilings_of(role).back();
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
     .is_breached = has_scale_outside(kE4m3, 1),
     .narrow = set_to(&Contract::max_scale, 1),
     .widening = through_each_scale()},
    {.name = "nan_scales",
     .toml = printed(&Contract::nan_scales, &TomlEntry::flag),
     .is_breached = [](const Call& call, const Contract& contract) {
       return !contract.nan_scales && has_scale(call, std::mem_fn(&ElementType::is_nan));
     },
     .widening = EachStep{{set_to(&Contract::nan_scales, true)}}},
    {.name = "signed_scales",
     .toml = printed(&Contract::signed_scales, &TomlEntry::flag),
     .is_breached = [](const Call& call, const Contract& contract) {
       return !contract.signed_scales && has_scale(call, std::mem_fn(&ElementType::is_negative));
     },
     .widening = EachStep{{[](Contract& contract) { contract.signed_scales = has_scales_of(kE4m3, contract); }}}},
    {.name = "shapes", .toml = printed_if_set(&Contract::shapes, &TomlEntry::shapes)},
    {.name = "max_error", .format = 2, .toml = printed_if_set(&Contract::max_error, &TomlEntry::share)},
    {.name = "operands", .format = 2,
     .toml = printed_if_set(&Contract::operands, &TomlEntry::pairs),
     .is_breached = [](const Call& call, const Contract& contract) {
       return !contains(contract.operands, call.problem.formats());
     },
     .widening = adding_each_pair()},
    limit_key("max_n", &Contract::max_n, &Shape::n, kMaxN, 2),
    multiple_key("n_multiple", &Contract::n_multiple, &Shape::n, kMaxN, between_n_multiples, 2),
    own_tilings_key("sfa_layouts", &Contract::sfa_layouts, Role::kSfa),
    own_tilings_key("sfb_layouts", &Contract::sfb_layouts, Role::kSfb),
    {.name = "output_roundings", .format = 2,
     .toml = printed_if_set(&Contract::output_roundings, &TomlEntry::count, kMaxK),
     .narrow = set_to(&Contract::output_roundings, 16),
     .widening = Division{&Contract::output_roundings}},
    {.name = "min_scale", .format = 2,
     .toml = printed_if_set(&Contract::min_scale, &TomlEntry::least_scale),
     .is_breached = has_scale_outside(kE4m3, -1),
     .narrow = set_to(&Contract::min_scale, 1),
     .widening = through_each_small_scale(),
     .edits_outside = {put_scales_below_the_least}},
    {.name = "scale_exponents", .format = 2,
     .toml = printed_if_set(&Contract::scale_exponents, &TomlEntry::exponents),
     .is_breached = has_scale_outside(kE8m0, 0),
     .narrow = set_to(&Contract::scale_exponents, {0, 0}),
     .widening = through_each_exponent()},
    // A GPU shows such a race only by luck, so `infer` does not promise it.
    {.name = "overlap", .format = 2,
     .toml = printed_if_set(&Contract::overlap, &TomlEntry::flag),
     .is_breached = [](const Call& call, const Contract& contract) {
       return !contract.overlap && call.launch == Launch::kOverlapped;
     },
     .edits_outside = {[](Call& call, const Contract& contract) {
       if (contract.device == DeviceKind::kCuda) call.launch = Launch::kOverlapped;
     }}},
    {.name = "tuple", .format = 2,
     .toml = printed_if_set(&Contract::tuple, &TomlEntry::one_of<ContestTask>,
                            std::vector{ContestTask::kGemv, ContestTask::kGemm})},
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
  static const auto keys =
      keys_starting_with({"m_multiple", "k_multiple", "max_m", "max_k", "max_l", "n_multiple", "max_n", "layouts"});
  return keys;
}

}  // namespace fp4check
