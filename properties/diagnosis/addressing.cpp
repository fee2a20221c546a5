// Finds which byte the kernel really reads for an element, by writing each byte's own position into memory.
#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "harness/contract/breaches.hpp"
#include "properties/cases/resize.hpp"
#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

// A slot is the place of one code, counted from the start of the tensor's image.
class SlotFinder {
 public:
  SlotFinder(const Probe& probe, Role role, Size column)
      : probe_(probe), role_(role), type_(type_of(role, probe.problem().formats())) {
    // One operand picks the column. Everything else that is not in question is one, wherever it is read from.
    const Role picker = role == Role::kB ? Role::kA : Role::kB;
    image_ = probe.context().image_of(probe.one_term(column));
    for (const TensorImage& tensor : image_.tensors) {
      if (tensor.role == picker || tensor.role == Role::kC || tensor.role == Role::kAlpha) continue;
      const ElementType& type = type_of(tensor.role, probe.problem().formats());
      const std::span<std::uint8_t> bytes = image_.bytes_of(tensor.role);
      CodeRow(type, bytes.data()).fill(0, std::ssize(bytes) * 8 / type.bits(), type.one());
    }
  }

  const TensorImage& tensor() const { return image_[role_]; }

  // One call settles the usual case, where finding a slot takes several.
  bool counts_alone(Size slot, double value = 1) {
    // E8M0 has no zero, so there the others are a value that is not asked for.
    const double others = type_.has_zero() ? 0 : 0.25;
    all_slots().fill(0, slots(), type_.encode(others));
    if (value == 0) value = others;
    all_slots().set_number(slot, value);
    return probe_.measure(image_) == value;
  }

  std::optional<Size> find() {
    // Each call gives one digit of the slot's number. Scales count down from one, so that every contract allows them.
    const Size base = is_scale(role_) ? std::max(8, 4 * type_.codes_per_octave()) : kE2m1.largest();
    const auto code_of = [this](Size digit) {
      return static_cast<Code>(is_scale(role_) ? type_.one() - digit : type_.encode(kE2m1.decode(1 + digit)));
    };
    Size slot = 0;
    for (Size weight = 1; weight < slots() || weight == 1; weight *= base) {
      const std::optional<double> seen = measure([&](Size other) { return code_of(other / weight % base); });
      Size digit = 0;
      while (digit < base && seen != type_.decode(code_of(digit))) ++digit;
      if (digit == base) return std::nullopt;
      slot += digit * weight;
    }
    // A wrong decoder, or an error that is added to the output, could give any digits, so the slot is confirmed.
    return slot < slots() && counts_alone(slot) && counts_alone(slot, 0.5) && counts_alone(slot, 0)
               ? std::optional(slot)
               : std::nullopt;
  }

 private:
  Size slots() const { return (tensor().end() - tensor().begin()) * 8 / type_.bits(); }
  CodeRow all_slots() { return {type_, image_.bytes_of(role_).data()}; }

  template <typename CodeAt>
  std::optional<double> measure(CodeAt code_at) {
    const CodeRow codes = all_slots();
    for (Size slot = 0, end = slots(); slot < end; ++slot) codes.set(slot, code_at(slot));
    return probe_.measure(image_);
  }

  const Probe& probe_;
  Role role_;
  const ElementType& type_;
  Image image_;
};

struct Misread {
  const TensorImage& tensor;
  Size row, column, batch;  // The column is one of the tensor, which may hold two elements.
  Size offset;              // Where the kernel reads it.
};

// A layout that the kernel may be assuming, in words. The witness is another element, which it has to fit too.
std::optional<std::string> assumed_layout(const Misread& misread, const std::optional<Misread>& witness) {
  const Layout& real = misread.tensor.layout;
  const Extents& size = misread.tensor.extents;
  const auto gives_offset = [&](const Layout& layout) {
    const auto fits = [&](const Misread& one) {
      return layout.offset(one.row, one.column, one.batch, size.columns) == one.offset;
    };
    return fits(misread) && (!witness || fits(*witness));
  };
  const auto with = [&real](Axis axis, Size stride) {
    Layout layout = real;
    stride_of(layout, axis) = stride;
    return layout;
  };
  const Layout dense = dense_layout(real.tiling, size.rows, size.columns, size.element_bytes);
  if (real.offset(misread.row, misread.column, misread.batch, size.columns) % (Size{1} << 32) == misread.offset)
    return "its offset is cut to 32 bits";
  if (real.tiling == Tiling::kLinear) {
    if (gives_offset(with(Axis::kRow, dense.row_stride))) return "its row stride is ignored";
    if (gives_offset(with(Axis::kColumn, size.element_bytes))) return "its column stride is ignored";
  }
  if (gives_offset(with(Axis::kBatch, dense.batch_stride)) ||
      (real.row_stride > 0 && gives_offset(with(Axis::kBatch, size.rows * real.row_stride)))) {
    return "its batch stride is ignored";
  }
  if (gives_offset(dense)) return "its strides are ignored";
  if (real.tiling != Tiling::kLinear &&
      gives_offset(with(Axis::kBatch, size.rows * round_up(size.columns, kTileColumns)))) {
    return "its batch stride is worked out from rows that are not padded to the tile";
  }
  for (const Tiling tiling : {Tiling::kLinear, Tiling::k128x4, Tiling::k8x4}) {
    Layout other = dense_layout(tiling, size.rows, size.columns);
    other.batch_stride = real.batch_stride;
    if (is_scale(misread.tensor.role) && tiling != real.tiling && gives_offset(other)) {
      return fmt::format("it is read as {}, not {}", name_of(tiling), name_of(real.tiling));
    }
  }
  return std::nullopt;
}

struct Element {
  Size row, column, batch;
};

std::optional<Element> element_at(const TensorImage& tensor, Size position) {
  for (Size n = 0; n < tensor.extents.batches; ++n) {
    for (Size i = 0; i < tensor.extents.rows; ++i) {
      for (Size j = 0; j < tensor.extents.columns; ++j) {
        if (tensor.position_of(i, j, n) == position) return Element{i, j, n};
      }
    }
  }
  return std::nullopt;
}

std::string name_element(Role role, const Element& element, const Shape& shape) {
  const std::string_view row = !is_vector(role) ? "row" : (element.row < shape.n ? "token" : "spare row");
  std::string text =
      is_vector(role) && element.row == 0 && shape.n == 1 ? "" : fmt::format("{} {}, ", row, element.row);
  text += fmt::format("{} {}", is_scale(role) ? "block" : "k =", element.column);
  return shape.l > 1 ? fmt::format("{}, batch {}", text, element.batch) : text;
}

Explanation explain_misread(const Probe& probe, Role role, Size column) {
  if (probe.out_of_work()) return std::nullopt;
  SlotFinder finder(probe, role, column);

  const TensorImage& tensor = finder.tensor();
  const Size per_column = matrix_of(probe.problem(), role).codes_per_column();
  const Size bytes = tensor.extents.element_bytes;
  const Output output = probe.output();
  const Formats formats = probe.problem().formats();
  const Element wanted{is_vector(role) ? output.token : output.row, place_of(column, role, formats), output.batch};
  const Size right_position = tensor.position_of(wanted.row, wanted.column / per_column, wanted.batch);
  if (finder.counts_alone((right_position - tensor.begin()) / bytes * per_column + wanted.column % per_column))
    return std::nullopt;
  const std::optional<Size> slot = finder.find();
  if (!slot) return std::nullopt;
  const Size position = tensor.begin() + *slot / per_column * bytes;

  std::optional<Element> read = element_at(tensor, position);
  if (read) read->column = read->column * per_column + *slot % per_column;
  const Placement& placement = probe.call().placement;
  const TensorPlacement& own = placement[original_of(role)];
  const bool unusual = layout_kinds(own).front() != LayoutKind::kDense || tensor.layout.tiling != Tiling::kLinear ||
                       own.alignment < kRoomyAlignment;
  if (position == right_position) {
    return diagnosed("equivalence", {kNibblesSwapped},
                     "the nibbles of a or of b are swapped: a at k = {} meets b at k = {}", read->column, column);
  }
  if (!is_scale(role) && !unusual && read && read->row == wanted.row && read->batch == wanted.batch) {
    // A product cannot tell which of its factors was moved.
    return diagnosed("equivalence", {kOutOfOrder},
                     "a or b is read out of order: {} at k = {} meets the other at k = {}", name_of(role), read->column,
                     column);
  }
  const Shape& shape = probe.problem().shape;
  const Size offset = tensor.offset_at(position);
  std::string text = fmt::format("{} for {} is read from {}", name_of(role), name_element(role, wanted, shape),
                                 read ? name_element(role, *read, shape) : fmt::format("padding (offset {})", offset));
  const bool has_own_column = read && read->column == wanted.column && read->batch == wanted.batch;
  if (is_vector(role) && has_own_column && read->row < shape.n)
    text = fmt::format("token {} reads token {}'s {}", wanted.row, read->row, is_scale(role) ? "scales" : "values");
  // One scale's offset may fit a swizzle by chance. Tails have paths of their own, so the next tile of scales is asked.
  std::optional<Misread> witness;
  const Size next = wanted.column + kTileColumns;
  if (is_scale(role) && next + 1 < format_of(role, formats).blocks(shape.k)) {
    if (const auto other = SlotFinder(probe, role, next * format_of(role, formats).block_size).find())
      witness.emplace(Misread{tensor, wanted.row, next, wanted.batch, tensor.offset_at(tensor.begin() + *other)});
  }
  if (const auto layout =
          assumed_layout({tensor, wanted.row, wanted.column / per_column, wanted.batch, offset}, witness))
    text += ": " + *layout;
  return Diagnosis{unusual ? "placement" : "equivalence", {{kMisaddressed, role}}, text};
}

std::string_view padding_name(Padding padding) {
  constexpr std::array<std::string_view, kPaddings.size()> kNames{"the spare nibble", "a gap", "an unused tile slot",
                                                                  "a spare row", "memory"};
  return kNames[static_cast<std::size_t>(padding)];
}

}  // namespace

Explanation explain_addressing(const Probe& probe) {
  const std::span inputs = input_roles(probe.problem().formats());
  std::vector<Role> roles(inputs.begin(), inputs.end());
  // A misread b would misdirect the probes of the others, so a tensor with an unusual layout goes first.
  std::ranges::sort(roles, {}, [&probe](Role role) {
    const TensorPlacement& tensor = probe.call().placement[role];
    return std::pair(layout_kinds(tensor).front() == LayoutKind::kDense && tensor.alignment >= kRoomyAlignment, role);
  });
  if (probe.context().judge.convention().takes_scales_twice)
    roles.insert(roles.end(), {Role::kSfaTiles, Role::kSfbTiles});
  for (const Role role : roles) {
    for (const Size column : probe.suspect_columns()) {
      if (Explanation explanation = explain_misread(probe, role, column)) return explanation;
    }
  }
  const Problem& problem = probe.problem();
  if (problem.shape.k % std::max(problem.a.values.codes_per_column(), problem.b.values.codes_per_column()) == 0)
    return std::nullopt;
  // An element that changed places with the spare nibble merely vanishes. With a whole byte it can be followed.
  Selection selection = select_all(probe.problem().shape);
  selection.columns.push_back(probe.problem().shape.k);
  Call even = probe.call();
  even.problem = select(even.problem, selection);
  Trial trial = probe.context().judge.run(even);
  if (trial.symptom != Symptom::kWrongOutput) return std::nullopt;
  return explain_addressing(Probe(probe.context(), std::move(even), std::move(trial)));
}

Explanation explain_padding(const Probe& probe) {
  const auto passes_with = [&](const std::function<void(Placement&)>& edit) {
    Call call = probe.call();
    edit(call.placement);
    return call.placement != probe.call().placement && !probe.context().judge.run(call).failed();
  };
  for (const Padding padding : kPaddings) {
    if (!passes_with([padding](Placement& placement) { placement.poisons(padding) = false; })) continue;
    std::vector<std::string> owners;
    for (const Role role : input_roles(probe.problem().formats())) {
      if (passes_with([role](Placement& placement) { placement[role].poison = Poison::kZero; }))
        owners.emplace_back(name_of(role));
    }
    const std::string whose = owners.empty() ? "an input" : joined_with_and(owners);
    const std::string_view effect = std::isnan(probe.got()) ? "a NaN there makes the output NaN" : "it is summed";
    if (padding == Padding::kSurroundings) {
      return diagnosed("memory", {kOverrun}, "the sum overruns: what lies outside {} is read, and {}", whose, effect);
    }
    return diagnosed("padding", {kPadding, {}, std::string(padding_name(padding))}, "{} of {} is read, and {}",
                     padding_name(padding), whose, effect);
  }
  return std::nullopt;
}

}  // namespace fp4check::diagnosis
