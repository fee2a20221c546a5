// mma.sync. It has more operands than an operation holds, so one unpacks the factors and the next adds their products.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/fragments.hpp"
#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/instructions/whole_warp.hpp"
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator::tensor {
namespace {

// Nothing runs between the two operations.
thread_local Factors unpacked;

enum class Sums : U8 { kFloat, kHalf, kWrapped, kSaturated };

// It fits the value of an operation.
struct Form {
  U8 a = 0, b = 0, panels = 2, depth = 0;
  U8 bits = 0;    // Of an element's container.
  U8 scales = 0;  // Of a row.
  bool has_e4m3_scales = false;
  Sums sums = Sums::kFloat;

  int registers_of_a_panel() const { return depth * bits / 128; }
};

// The types of A and B, in the order of their numbers in a Form.
constexpr auto kElementNames = std::to_array<std::string_view>(
    {"f16", "bf16", "tf32", "e4m3", "e5m2", "e3m2", "e2m3", "e2m1", "s8", "u8", "s4", "u4"});

U8 number_of(const Type& type) {
  return static_cast<U8>(std::ranges::find(kElementNames, type.name) - kElementNames.begin());
}

Element element_numbered(U8 number, const Form& form) {
  static const auto types = [] {
    std::array<const Type*, kElementNames.size()> all{};
    std::ranges::transform(kElementNames, all.begin(), [](std::string_view name) { return &type_named(name); });
    return all;
  }();
  return {form.bits, types[number]->kind, types[number]->format};
}

// PTX ISA 9.7.14.3, and SFALayout and SFBLayout in cute/atom/mma_traits_sm120.hpp. Each quad of lanes serves
// `panels.size()` rows or columns, from as many lanes, which the thread selector picks.
void select_scales(const Op& op, Warp& warp, const Form& form, int slot, std::span<Panel> panels) {
  const U32* data = warp.row<U32>(op.slots[slot]);
  const U32* selectors = warp.row<U32>(op.slots[slot + 1]);  // The byte, and above it the thread.
  const auto count = static_cast<U32>(panels.size());
  const U32 legal = (4U - form.scales) | (4 / count - 1) << 16;
  if (const Lanes wrong = lanes_where([&](int lane) { return (selectors[lane] & ~legal) != 0; }); wrong != 0) {
    const U32 selector = selectors[first_of(wrong)];
    warp.fail(op, first_of(wrong), FaultKind::kMisuse, "a block-scaled mma has a selector that is not defined",
              fmt::format("byte {} and thread {} for {}, with .scale_vec::{}X", selector & 0xFFFF, selector >> 16,
                          count == 1 ? "B" : "A", form.scales));
  }
  for (U32 half = 0; half < count; ++half) {
    Words bytes{};
    for (U32 quad = 0; quad < kLanes; quad += 4) {
      bytes[quad / 4] = data[quad + (selectors[quad] >> 16) * count + half] >> (selectors[quad] & 3) * 8;
    }
    unpack_scales(bytes, form.scales, form.has_e4m3_scales, panels[half]);
    if (form.bits == 8) apply_scale(form.depth, panels[half]);
  }
}

// The registers of A take turns between rows 0 to 7 and rows 8 to 15.
void unpack_factors(const Op& op, Warp& warp, void* /*result*/) {
  const auto form = std::bit_cast<Form>(op.value);
  const Element a = element_numbered(form.a, form);
  const Element b = element_numbered(form.b, form);
  Factors& factors = unpacked;
  const int count = form.registers_of_a_panel();
  int slot = 0;
  for (int i = 0; i < count; ++i) {
    for (int half = 0; half < form.panels; ++half)
      unpack_register(warp.row<U32>(op.slots[slot++]), i, a, factors.a[half]);
  }
  for (int i = 0; i < count; ++i) unpack_register(warp.row<U32>(op.slots[slot++]), i, b, factors.b);
  if (form.panels == 1) std::fill_n(factors.a[1].at.begin(), form.depth, Numbers{});
  if (form.scales == 0) return;
  select_scales(op, warp, form, slot, factors.a);
  select_scales(op, warp, form, slot + 2, {&factors.b, 1});
}

void add_to_sums(const Op& op, Warp& warp, void* /*result*/) {
  const auto form = std::bit_cast<Form>(op.value);
  if (form.sums >= Sums::kWrapped) {
    accumulate<S32>(op, warp,
                    [&](Tile<S32>& sums) { add_integers(unpacked, form.depth, form.sums == Sums::kSaturated, sums); });
    warp.block->work += 5 + 2 * form.depth;
  } else if (form.bits == 4) {
    accumulate<float>(op, warp, [](Tile<float>& sums) { add_scaled_groups(unpacked, sums); });
    warp.block->work += 160;
  } else {
    const int architecture = warp.block->launch->chip.architecture;
    const Model model = model_of(architecture, form.bits, form.sums == Sums::kHalf);
    const bool is_widened = form.bits == 8 && architecture >= 90 && architecture < 120;
    accumulate<float>(op, warp, [&](Tile<float>& sums) {
      if (is_widened) return add_widened_products(unpacked, form.depth, model.sums_in_half, sums);
      add_products(unpacked, form.depth, model, sums);
    });
    warp.block->work += 15 + 5 * form.depth + 30 * ((form.depth + model.step - 1) / model.step);
  }
}

Form form_of(const Decoding& d) {
  Form form{.a = number_of(d.type(1)),
            .b = number_of(d.type(2)),
            .panels = static_cast<U8>(d.which({"m8n8k16", "m8n8k32"}) >= 0 ? 1 : 2),
            .bits = static_cast<U8>(d.has("kind::f8f6f4") || d.has("kind::mxf8f6f4") ? 8 : d.type(1).bits)};
  if (d.type().format == kF16) form.sums = Sums::kHalf;
  if (!d.type().is_float()) form.sums = d.has("satfinite") ? Sums::kSaturated : Sums::kWrapped;
  constexpr std::array<U8, 7> kDepths{4, 8, 16, 32, 64, 16, 32};
  form.depth = kDepths.at(d.which({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32", "m16n8k64", "m8n8k16", "m8n8k32"}));
  if (d.has("block_scale")) {
    form.scales = d.has("scale_vec::4X") ? 4 : form.depth / 32;
    form.has_e4m3_scales = d.type(4).name == "ue4m3";
  }
  return form;
}

std::vector<Value> factors_of(Decoding& d, const Form& form) {
  std::vector<Value> sources = fragment_at(d, 1, form.panels * form.registers_of_a_panel());
  for (const Value word : fragment_at(d, 2, form.registers_of_a_panel())) sources.push_back(word);
  for (std::size_t index = 4; form.scales != 0 && index < 8; index += 2) {
    sources.push_back(d.word_at(index));
    const std::vector<Value> selectors = fragment_at(d, index + 1, 2);
    sources.push_back(joined(d, selectors[0], selectors[1], 16));
  }
  return sources;
}

}  // namespace

void multiply(Decoding& d) {
  if (&d.type(0) != &d.type(3)) throw Unsupported("different types for C and D");
  if (d.position_of("col") < d.position_of("row")) throw Unsupported("a layout other than .row.col");
  const Form form = form_of(d);
  gather_warp(d);
  const std::vector<Value> addends = sums_at(d, 3, d.type(), 2 * form.panels);
  d.emit({.run = unpack_factors, .traits = kSharesSources, .value = std::bit_cast<U64>(form)}, {}, factors_of(d, form));
  const Op add{.run = add_to_sums, .traits = kSharesSources, .value = std::bit_cast<U64>(form)};
  if (form.sums != Sums::kHalf) return emit_fragment(d, add, 2 * form.panels, addends);
  const std::array sums{d.fresh(false), d.fresh(false), d.fresh(false), d.fresh(false)};
  d.emit(add, sums, addends);
  assign_sums(d, sums, d.type());
}

}  // namespace fp4check::ptx::emulator::tensor
