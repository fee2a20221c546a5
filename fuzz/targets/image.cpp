// Under any layout and swizzle, each element has bytes of its own, and an image holds its problem.
#include "harness/memory/image.hpp"

#include <algorithm>
#include <cstring>

#include "fuzz/targets/support.hpp"

namespace fp4check {
namespace {

constexpr std::int64_t kMostBytes = 1 << 16;  // Of one tensor, so that a run stays quick.

TensorPlacement choose_tensor(Choices& choices, Role role) {
  TensorPlacement tensor;
  if (is_scale(role)) tensor.tiling = choices.up_to(Tiling::k8x4);
  for (std::int64_t i = choices.between(0, 5); i > 0; --i) std::ranges::next_permutation(tensor.order);
  tensor.step = choices.between(1, 3);
  if (choices.flag()) tensor.row_gap = choices.between(1, 32);
  if (choices.flag()) tensor.batch_gap = choices.between(1, 32);
  tensor.stride_alignment = std::int64_t{1} << choices.between(0, 5);
  tensor.broadcast = role != Role::kC && choices.between(0, 3) == 3;
  if (choices.between(0, 3) == 3) {
    tensor.far_axis = choices.up_to(Axis::kBatch);
    tensor.far_bits = static_cast<int>(choices.between(31, 34));
  }
  tensor.guard = choices.up_to(Guard::kBefore);
  tensor.alignment = std::int64_t{1} << choices.between(0, 12);
  tensor.poison = choices.up_to(Poison::kRandom);
  return tensor;
}

Call choose_call(Choices& choices, const Convention& convention) {
  const std::int64_t m = choices.between(1, 160);
  Shape shape{m, choices.between(1, 2048 / m), choices.between(1, 3)};
  const bool has_tokens = convention.takes_tokens && choices.flag();
  if (has_tokens) shape.n = choices.between(1, 3);
  const std::vector<Formats> pairs = convention.takes_other_formats ? all_pairs() : std::vector{Formats()};
  Call call{Problem(shape, pairs[choices.between(0, std::ssize(pairs) - 1)]), {.has_token_axis = has_tokens}};
  call.problem.output = choices.up_to(OutputType::kF32);
  call.placement.b_rows = choices.between(1, std::min<std::int64_t>(160, 2048 / call.problem.shape.k));
  for (bool& poisoned : call.placement.poisoned) poisoned = choices.flag();
  for (const Role role : kRoles) {
    TensorPlacement tensor = choose_tensor(choices, role);
    const Extents extents = extents_of(role, call.problem, call.placement);
    call.placement[role] = tensor;
    tensor.far_axis.reset();
    if (bytes_spanned(layout_of(tensor, extents), extents) > kMostBytes) call.placement[role] = {};
  }
  for (const Role role : kInputRoles) choices.fill(matrix_of(call.problem, role).bytes);
  return call;
}

// The swizzles as nested arrays: [row tile][column tile][32][4][4] and [row tile][column tile][8][4].
std::int64_t place_in_tiles(Tiling tiling, std::int64_t row, std::int64_t column, std::int64_t columns) {
  const std::int64_t across = (columns + 3) / 4;
  if (tiling == Tiling::k8x4) return ((row / 8 * across + column / 4) * 8 + row % 8) * 4 + column % 4;
  return (((row / 128 * across + column / 4) * 32 + row % 32) * 4 + row / 32 % 4) * 4 + column % 4;
}

void check_segments(const Image& image) {
  std::int64_t free_position = 0;
  for (const TensorImage& tensor : image.tensors) {
    std::int64_t free_offset = tensor.segments.front().offset;
    require(free_offset <= 0, "a tensor's first segment reaches its base");
    require(tensor.guard != Guard::kBefore || free_offset == 0, "nothing is copied to a guard before a tensor");
    for (const Segment& segment : tensor.segments) {
      require(segment.position >= free_position && segment.offset >= free_offset, "segments ascend and are apart");
      free_position = segment.position + segment.size;
      free_offset = segment.offset + segment.size;
    }
    require(free_offset >= tensor.size, "a tensor's last segment reaches its end");
    require(tensor.guard != Guard::kAfter || free_offset == round_up(tensor.size, tensor.alignment),
            "a guard after a tensor is as near as its alignment allows");
  }
  require(free_position == std::ssize(image.bytes), "the image ends with its last segment");
}

// Returns which bytes of the image belong to the tensor's elements.
std::vector<std::uint8_t> check_elements(const Call& call, const Image& image, const TensorImage& tensor) {
  const Extents& extents = tensor.extents;
  const Layout& layout = tensor.layout;
  const bool broadcast = call.placement[original_of(tensor.role)].broadcast && tensor.role == original_of(tensor.role);
  require(!broadcast || layout.batch_stride == 0, "broadcast batches are the same memory");
  std::vector<std::uint8_t> taken(image.bytes.size());
  for (std::int64_t n = 0; n < (broadcast ? 1 : extents.batches); ++n) {
    for (std::int64_t i = 0; i < extents.rows; ++i) {
      for (std::int64_t j = 0; j < extents.columns; ++j) {
        const std::int64_t offset = layout.offset(i, j, n, extents.columns);
        const std::int64_t position = tensor.position_of(i, j, n);
        require(offset >= 0 && offset + extents.element_bytes <= tensor.size, "an element lies within its tensor");
        require(offset % extents.element_bytes == 0, "an element is aligned to its type");
        require(tensor.offset_at(position) == offset, "an element is copied to where the kernel looks for it");
        require(layout.tiling == Tiling::kLinear ||
                    offset == n * layout.batch_stride + place_in_tiles(layout.tiling, i, j, extents.columns),
                "a swizzle is the documented one");
        for (std::int64_t byte = 0; byte < extents.element_bytes; ++byte) {
          require(taken[position + byte]++ == 0, "no two elements share a byte");
        }
        const CodeMatrix& matrix = matrix_of(call.problem, tensor.role);
        if (tensor.role == Role::kC || i >= matrix.rows) continue;
        const bool half_spare = matrix.codes_per_column() == 2 && 2 * j + 1 == image.shape.k;
        for (std::int64_t byte = 0; byte < extents.element_bytes; ++byte) {
          const int differences = image.bytes[position + byte] ^ matrix.row(i, n)[j * extents.element_bytes + byte];
          require((differences & (half_spare ? 0x0F : 0xFF)) == 0, "the image holds the problem's values");
        }
      }
    }
  }
  return taken;
}

void check_outputs(const Call& call, Image& image, const std::vector<std::uint8_t>& is_output, Choices& choices) {
  const TensorImage& c = image[Role::kC];
  std::vector<OutputBits> expected(image.shape.outputs(), output_poison(call.placement[Role::kC].poison, image.output));
  const std::int64_t written = choices.between(0, image.shape.outputs() - 1);
  const auto [row, token, batch] = image.shape.output_at(written);
  expected[written] = round_to_output(1.5, image.output);
  std::memcpy(&image.bytes[image.has_token_axis ? c.position_of(token, row, batch) : c.position_of(row, 0, batch)],
              &expected[written], c.extents.element_bytes);
  const std::int64_t stray = choices.between(c.begin(), c.end() - 1);
  if (is_output[stray] == 0) image.bytes[stray] ^= 1;

  Observation seen;
  read_outputs(image, image.bytes_of(Role::kC), seen);
  require(seen.outputs == expected, "an output is read as it was written, or else as its poison");
  require(seen.stray_write.has_value() == (is_output[stray] == 0), "a write is stray when it is to no output");
  require(!seen.stray_write || seen.stray_write->offset == c.offset_at(stray), "a stray write is placed");
}

}  // namespace

void fuzz_one(std::string_view input) {
  Choices choices(input);
  const Convention& convention = choices.flag() ? kContestConvention : kNativeConvention;
  const Call call = choose_call(choices, convention);
  Image image = make_image(call, convention);
  check_segments(image);
  for (const TensorImage& tensor : image.tensors) {
    if (tensor.role == Role::kAlpha || !image.has(tensor.role)) continue;
    const std::vector<std::uint8_t> taken = check_elements(call, image, tensor);
    if (tensor.role == Role::kC) check_outputs(call, image, taken, choices);
  }
}

}  // namespace fp4check
