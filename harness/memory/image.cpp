#include "harness/memory/image.hpp"

#include "harness/memory/spread_image.hpp"

#include <algorithm>
#include <cstring>

namespace fp4check {
namespace {

constexpr std::int64_t kMargin = 512;    // Poisoned and watched on each side that has no guard.
constexpr std::int64_t kCopyWidth = 16;  // The device copies this much at once where both sides line up.
constexpr std::uint8_t kOutputFence = 0xA5;

// One column. It depends on the place alone, so that a replay finds the same bytes.
Code poison_column(Poison poison, const ElementType& type, std::int64_t place) {
  switch (poison) {
    case Poison::kZero: return 0;
    case Poison::kNan: return repeated(type, type.is_nan(type.nan()) ? type.nan() : type.negated(type.largest()));
    case Poison::kLarge: return repeated(type, type.largest());
    case Poison::kRandom: break;
  }
  return (static_cast<std::uint32_t>(place + 1) * 0x9E3779B1U) >> (32 - 8 * type.column_bytes());
}

// The byte at this offset from the tensor's base.
inline std::uint8_t poison_byte(Poison poison, const ElementType& type, std::int64_t offset) {
  const std::int64_t within = offset & (type.column_bytes() - 1);
  return poison_column(poison, type, offset - within) >> 8 * within;
}

TensorPlacement placement_of(Role role, const Placement& placement, const Convention& convention) {
  // No stride is less aligned than the contract allows, and so alpha is not either.
  if (role == Role::kAlpha) return {.guard = Guard::kAfter, .alignment = placement[Role::kC].stride_alignment};
  TensorPlacement own = placement[original_of(role)];
  if (role != original_of(role)) {
    return {.tiling = Tiling::k128x4,
            .guard = own.guard,
            .alignment = own.alignment,
            .poison = own.poison,
            .has_slack = own.has_slack};
  }
  if (convention.takes_scales_twice) own.tiling = Tiling::kLinear;
  return own;
}

// A byte that is inside the contract, and that is neither zero nor one if it can be helped.
std::uint8_t decoy_of(Role role, const Formats& formats, const Contract& contract) {
  constexpr Code kOrdinary = 0x2B;
  if (!is_scale(role)) return kOrdinary;
  const ElementType& type = type_of(role, formats);
  return std::clamp(&type == &kE8m0 ? type.power_of_two(-1) : kOrdinary, contract.least_scale(type),
                    contract.largest_scale(type));
}

// Enough for a tile of 128 rows, within what the worker maps beside a tensor with no guard.
std::int64_t slack_for(const Extents& extents) {
  constexpr std::int64_t kLeast = 16 << 10;
  constexpr std::int64_t kMost = 192 << 10;
  return std::min(kMost, kLeast + tile_rows(Tiling::k128x4) * extents.columns * extents.element_bytes);
}

// Gives the tensor its place in the image, at `start` or just after.
TensorImage measure(Role role, const TensorPlacement& placement, const Extents& extents, std::int64_t start) {
  TensorImage tensor{.role = role, .extents = extents, .layout = layout_of(placement, extents)};
  tensor.stored = tensor.layout;
  tensor.guard = placement.guard;
  tensor.has_slack = placement.has_slack;
  tensor.alignment = std::max(placement.alignment, extents.element_bytes);
  tensor.size = bytes_spanned(tensor.layout, extents);

  const std::int64_t span = round_up(tensor.size, tensor.alignment);
  const std::int64_t margin = tensor.has_slack ? slack_for(extents) : kMargin;
  const std::int64_t before = tensor.guard == Guard::kBefore ? 0 : margin;
  const std::int64_t after = tensor.guard == Guard::kAfter ? span - tensor.size : margin;
  std::int64_t phase = 0;  // The base address, modulo the copy width.
  if (tensor.guard == Guard::kAfter) phase = round_up(span, kCopyWidth) - span;
  if (tensor.guard == Guard::kNone) phase = tensor.alignment % kCopyWidth;
  tensor.origin = round_up(start + before, kCopyWidth) + phase;

  std::int64_t slices = 1;
  std::int64_t stride = 0;
  if (is_far(placement, extents)) {
    slices = extents.along(*placement.far_axis);
    stride = stride_of(tensor.layout, *placement.far_axis);
  }
  const std::int64_t slice_size = tensor.size - (slices - 1) * stride;
  const std::int64_t pitch = slice_size + 2 * kMargin;
  if (slices > 1) stride_of(tensor.stored, *placement.far_axis) = pitch;
  for (std::int64_t i = 0; i < slices; ++i) {
    const std::int64_t lead = i == 0 ? before : kMargin;
    const std::int64_t trail = i == slices - 1 ? after : kMargin;
    tensor.segments.push_back({i * stride - lead, tensor.origin + i * pitch - lead, lead + slice_size + trail});
  }
  return tensor;
}

class InputWriter {
 public:
  InputWriter(const Call& call, const TensorImage& tensor, std::uint8_t* bytes)
      : call_(call), tensor_(tensor), bytes_(bytes), matrix_(matrix_of(call.problem, tensor.role)) {}

  void write() const {
    const std::int64_t end = tensor_.origin + bytes_spanned(tensor_.stored, tensor_.extents);
    fill(Padding::kSurroundings, tensor_.begin(), tensor_.origin);
    fill(Padding::kSurroundings, end, tensor_.end());
    const Extents& extents = tensor_.extents;
    const bool swizzled = tensor_.layout.tiling != Tiling::kLinear;
    const std::int64_t batch_bytes = swizzled ? swizzled_bytes(tensor_.layout.tiling, extents.rows, extents.columns)
                                              : extents.rows * matrix_.row_bytes;
    const std::int64_t batches = tensor_.layout.batch_stride == 0 ? 1 : extents.batches;
    if (end - tensor_.origin > batches * batch_bytes) fill(Padding::kGaps, tensor_.origin, end);

    std::vector<std::uint8_t> spare_row(
        extents.rows > matrix_.rows ? matrix_.row_bytes + extents.rows * extents.element_bytes : 0);
    for (std::size_t i = 0; i < spare_row.size(); ++i) spare_row[i] = byte_for(Padding::kSpareRows, i);
    for (std::int64_t n = 0; n < batches; ++n) {
      const std::int64_t start = tensor_.position_of(0, 0, n);
      if (swizzled) fill(Padding::kTileSlots, start, start + batch_bytes);
      for (std::int64_t i = 0; i < extents.rows; ++i) {
        write_row(i < matrix_.rows ? matrix_.row(i, n) : spare_row.data() + i * extents.element_bytes, i, n);
      }
    }
  }

 private:
  Poison poison_for(Padding padding) const {
    if (padding == Padding::kSurroundings && tensor_.has_slack) return Poison::kZero;
    return call_.placement.poisons(padding) ? call_.placement[original_of(tensor_.role)].poison : Poison::kZero;
  }

  std::uint8_t byte_for(Padding padding, std::size_t place) const {
    return poison_byte(poison_for(padding), *matrix_.type, static_cast<std::int64_t>(place));
  }

  void fill(Padding padding, std::int64_t from, std::int64_t to) const {
    const Poison poison = poison_for(padding);
    if (poison == Poison::kZero || (poison != Poison::kRandom && !matrix_.type->is_wide())) {
      std::fill(bytes_ + from, bytes_ + to, byte_for(padding, 0));
      return;
    }
    // Any other poison repeats itself, so what is there can be doubled.
    const std::int64_t drawn = poison == Poison::kRandom ? to : std::min(to, from + std::int64_t{sizeof(Code)});
    for (std::int64_t at = from; at < drawn; ++at) bytes_[at] = poison_byte(poison, *matrix_.type, at - tensor_.origin);
    for (std::int64_t at = drawn; at < to; at += at - from)
      std::memcpy(bytes_ + at, bytes_ + from, std::min(at - from, to - at));
  }

  void write_row(const std::uint8_t* source, std::int64_t i, std::int64_t n) const {
    const std::int64_t columns = tensor_.extents.columns;
    std::uint8_t* row = bytes_ + tensor_.position_of(i, 0, n);
    const std::int64_t step = tensor_.stored.col_stride, bytes = tensor_.extents.element_bytes;
    if (tensor_.stored.tiling != Tiling::kLinear) {
      const std::int64_t height = tile_rows(tensor_.stored.tiling);
      for (std::int64_t j = 0; j < columns; j += kTileColumns) {
        std::copy_n(source + j, std::min(kTileColumns, columns - j), row + j * height);
      }
    } else if (step == bytes) {
      std::memcpy(row, source, columns * bytes);
    } else {
      for (std::int64_t byte = 0; byte < bytes; ++byte) {
        for (std::int64_t j = 0; j < columns; ++j) row[j * step + byte] = source[j * bytes + byte];
      }
    }
    if (matrix_.length % matrix_.codes_per_column() != 0) {
      std::uint8_t& last = row[(columns - 1) * step];
      last = (last & 0x0F) | (byte_for(Padding::kSpareNibble, i + n) & 0xF0);
    }
  }

  const Call& call_;
  const TensorImage& tensor_;
  std::uint8_t* bytes_;
  const CodeMatrix& matrix_;
};

template <typename Visit>
void for_each_output(const Image& image, Visit visit) {
  const TensorImage& c = image[Role::kC];
  if (image.spread) {
    for (const std::int64_t offset : output_offsets(*image.spread, c)) visit(c.position_at(offset) - c.begin());
    return;
  }
  for (std::int64_t n = 0; n < c.extents.batches; ++n) {
    for (std::int64_t i = 0; i < c.extents.rows; ++i) {
      const std::int64_t row = c.position_of(i, 0, n) - c.begin();
      for (std::int64_t j = 0; j < c.extents.columns; ++j) visit(row + j * c.stored.col_stride);
    }
  }
}

void copy_output(void* to, const void* from, std::int64_t bytes) {
  if (bytes == 2) {  // Fixed sizes compile to one move.
    std::memcpy(to, from, 2);
  } else {
    std::memcpy(to, from, 4);
  }
}

}  // namespace

std::int64_t TensorImage::offset_at(std::int64_t position) const {
  const auto next = std::ranges::upper_bound(segments, position, {}, &Segment::position);
  const Segment& segment = next == segments.begin() ? *next : *(next - 1);
  return segment.offset + position - segment.position;
}

std::int64_t TensorImage::position_at(std::int64_t offset) const {
  const Segment& segment = std::ranges::upper_bound(segments, offset, {}, &Segment::offset)[-1];
  return segment.position + offset - segment.offset;
}

fp4check_tensor Image::descriptor_of(Role role) const {
  if (!has(role)) return {};
  Layout layout = (*this)[role].layout;
  std::int32_t type = role == Role::kAlpha ? FP4CHECK_F32 : type_of(role, formats).id();
  if (role == Role::kC) type = FP4CHECK_F16 + static_cast<std::int32_t>(output);
  // To the kernel, the tokens of c are its columns.
  if (role == Role::kC && has_token_axis) std::swap(layout.row_stride, layout.col_stride);
  return {nullptr,
          type,
          static_cast<std::int32_t>(layout.tiling),
          layout.row_stride,
          layout.col_stride,
          layout.batch_stride};
}

OutputBits output_poison(Poison poison, OutputType type) {
  if (poison == Poison::kZero) return 0;
  // No arithmetic makes this payload, so an output that still has it was not written.
  if (poison == Poison::kNan) return quiet_nan(type) ^ 0x2D;
  return round_to_output(poison == Poison::kLarge ? -43210.0 : 7.7e-3, type);
}

Image make_image(const Call& call, const Convention& convention, const Contract& contract) {
  const Problem& problem = call.problem;
  Image image{call.shape(),   problem.formats(), call.placement.has_token_axis, problem.alpha,
              problem.output, call.launch,       call.placement.shared_memory};
  image.spread = call.spread;
  image.tuning = call.placement.tuning;
  image.is_in_lockstep = call.placement.is_in_lockstep;
  const std::size_t count = convention.takes_scales_twice ? kMaxTensors : index_of(Role::kSfaTiles);
  const auto is_input = [&image](Role role) { return role != Role::kC && role != Role::kAlpha && image.has(role); };
  std::int64_t size = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto role = static_cast<Role>(i);
    const Extents extents = extents_of(role, image.shape, problem.output, call.placement, image.formats);
    TensorImage tensor = measure(role, placement_of(role, call.placement, convention), extents, size);
    tensor.readable_size =
        is_input(role) ? round_up(tensor.size, std::min(contract.alignment, tensor.alignment)) : tensor.size;
    if (is_input(role)) tensor.decoy = decoy_of(role, image.formats, contract);
    if (call.spread && (is_input(role) || role == Role::kC)) keep_telling_segments(call, tensor, size);
    size = tensor.end();
    image.tensors.push_back(std::move(tensor));
  }
  image.bytes.resize(size);
  for (const TensorImage& tensor : image.tensors) {
    if (!is_input(tensor.role)) continue;
    if (call.spread) {
      write_telling_rows(call, tensor, image.bytes.data());
    } else {
      InputWriter(call, tensor, image.bytes.data()).write();
    }
  }
  std::ranges::fill(image.bytes_of(Role::kAlpha), 0xFF);  // NaN
  std::memcpy(&image.bytes[image[Role::kAlpha].origin], &problem.alpha, sizeof problem.alpha);
  const std::span<std::uint8_t> c = image.bytes_of(Role::kC);
  std::ranges::fill(c, kOutputFence);
  const OutputBits poison = output_poison(call.placement[Role::kC].poison, problem.output);
  const std::int64_t bytes = format_of(problem.output).bytes;
  for_each_output(image, [&](std::int64_t at) { copy_output(&c[at], &poison, bytes); });
  return image;
}

void read_outputs(const Image& image, std::span<const std::uint8_t> c_bytes, Observation& observation) {
  const TensorImage& c = image[Role::kC];
  const std::int64_t bytes = c.extents.element_bytes;
  const OutputBits fence = kOutputFence * 0x01010101U;
  std::vector<std::uint8_t> rest(c_bytes.begin(), c_bytes.end());
  observation.outputs.assign((image.spread ? image.spread->own_shape() : image.shape).outputs(), 0);
  auto output = observation.outputs.begin();
  for_each_output(image, [&](std::int64_t at) {
    copy_output(&*output++, &rest[at], bytes);
    copy_output(&rest[at], &fence, bytes);
  });
  const auto changed = std::ranges::find_if(rest, [](std::uint8_t byte) { return byte != kOutputFence; });
  if (changed != rest.end())
    observation.stray_write = Spot{Role::kC, c.offset_at(c.begin() + (changed - rest.begin()))};
}

}  // namespace fp4check
