// The C face of the reference: checks arguments, and turns exceptions into statuses.
#include "fp4check/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <thread>

#include "base/errors.hpp"
#include "reference/gemv.hpp"
#include "reference/quantiser.hpp"

namespace fp4check {
namespace {

// No memory is this large, and below it no size overflows, even when rounded up to tiles.
constexpr std::int64_t kMostItems = std::int64_t{1} << 48;

thread_local std::array<char, 512> last_error{};  // Not a string, since it also reports a lack of memory.

int fail(fp4check_status status, const char* reason) {
  std::snprintf(last_error.data(), last_error.size(), "%s", reason);
  return status;
}

template <typename Work>
int status_of(const Work& work) {
  try {
    work();
    return FP4CHECK_OK;
  } catch (const InputError& error) {
    return fail(FP4CHECK_REFUSED, error.what());
  } catch (const std::bad_alloc&) {
    return fail(FP4CHECK_ERROR, "there is not enough memory");
  } catch (const std::exception& error) {
    return fail(FP4CHECK_ERROR, error.what());
  }
}

void require_pointer(const void* pointer, std::string_view name) {
  if (pointer == nullptr) throw InputError(fmt::format("{} is a null pointer", name));
}

void require_size(std::int64_t rows, std::int64_t columns, std::string_view what) {
  if (rows < 1 || columns < 1 || rows > kMostItems / columns) {
    throw InputError(fmt::format("there cannot be {} by {} {}; give at least 1 each way, and at most 2^48 in all", rows,
                                 columns, what));
  }
}

bool is_swizzle(std::int32_t layout) { return layout == FP4CHECK_SWIZZLE_128X4 || layout == FP4CHECK_SWIZZLE_8X4; }

Layout checked_layout(const fp4check_tensor& tensor, std::string_view name, bool is_scale = false) {
  require_pointer(tensor.data, name);

  const bool linear = tensor.layout == FP4CHECK_LINEAR;
  if (!linear && !(is_scale && is_swizzle(tensor.layout))) {
    throw InputError(fmt::format("{} cannot have the layout {}; give FP4CHECK_LINEAR{}", name, tensor.layout,
                                 is_scale ? " or a swizzle" : ""));
  }
  if (tensor.batch_stride < 0 || (linear && (tensor.row_stride < 0 || tensor.col_stride < 0))) {
    throw InputError(fmt::format("{} has a negative stride", name));
  }
  return {static_cast<Tiling>(tensor.layout), tensor.row_stride, tensor.col_stride, tensor.batch_stride};
}

TensorView checked_input(const fp4check_tensor& tensor, std::string_view name, bool is_scale) {
  return {static_cast<const std::uint8_t*>(tensor.data), checked_layout(tensor, name, is_scale)};
}

// `name` is "a" or "b".
const Format& checked_format(const fp4check_tensor& values, const fp4check_tensor& scales, std::string_view name) {
  for (const Format* format : kFormats) {
    if (values.type == format->value.id() && (format->has_scales ? scales.type == format->scale.id() : name == "b"))
      return *format;
  }
  throw InputError(fmt::format(
      "{0} cannot have the type {1} where sf{0} has the type {2}; give FP4CHECK_E2M1X2 with FP4CHECK_E4M3 or "
      "FP4CHECK_E8M0, or "
      "FP4CHECK_E4M3 with FP4CHECK_E8M0{3}",
      name, values.type, scales.type, name == "b" ? ", or FP4CHECK_F16, FP4CHECK_BF16 or FP4CHECK_F32" : ""));
}

// Fields that the caller's struct lacks are zero.
fp4check_gemv_args widened(const fp4check_gemv_args* given) {
  constexpr std::size_t kLeastSize = offsetof(fp4check_gemv_args, n);
  if (given->size < kLeastSize) {
    throw InputError(fmt::format("size is {}; set it to sizeof(fp4check_gemv_args), {}", given->size, sizeof *given));
  }
  fp4check_gemv_args args{};
  std::memcpy(&args, given, std::min<std::size_t>(given->size, sizeof args));
  return args;
}

OutputType checked_output(std::int32_t type) {
  if (type == FP4CHECK_F16) return OutputType::kF16;
  if (type == FP4CHECK_BF16) return OutputType::kBf16;
  if (type == FP4CHECK_F32) return OutputType::kF32;
  throw InputError(fmt::format("c cannot have the type {}; give FP4CHECK_F16, FP4CHECK_BF16 or FP4CHECK_F32", type));
}

void gemv(const fp4check_gemv_args& args) {
  const Shape shape{args.m, args.k, args.l, args.n == 0 ? 1 : args.n};
  require_valid(shape);
  require_size(shape.m, shape.l, "outputs");
  require_size(shape.m * shape.l, shape.n, "outputs");
  if (!std::isfinite(args.alpha)) throw InputError(fmt::format("alpha must be finite in fp32, not {}", args.alpha));
  const Formats formats{&checked_format(args.a, args.sfa, "a"), &checked_format(args.b, args.sfb, "b")};
  if (!formats.b->has_scales && args.sfb.data != nullptr)
    throw InputError(fmt::format("b is {}, which has no scales, so sfb.data must be null", formats.b->name));
  const GemvView inputs{shape,
                        checked_input(args.a, "a", false),
                        checked_input(args.b, "b", false),
                        checked_input(args.sfa, "sfa", true),
                        formats.b->has_scales ? checked_input(args.sfb, "sfb", true) : TensorView(),
                        args.alpha,
                        checked_output(args.c.type),
                        formats};
  const Layout layout = checked_layout(args.c, "c");

  const std::vector<OutputBits> outputs = fast_gemv(inputs, static_cast<int>(std::thread::hardware_concurrency()));
  static_assert(std::endian::native == std::endian::little, "A 16-bit output is the first half of its OutputBits");
  auto* c = static_cast<std::uint8_t*>(args.c.data);
  for (std::int64_t index = 0; index < shape.outputs(); ++index) {
    const auto [row, token, batch] = shape.output_at(index);
    std::memcpy(c + layout.offset(row, token, batch, shape.n), &outputs[index], format_of(inputs.output).bytes);
  }
}

// Returns the global scale.
float quantise_into(const float* elements, const Shape& shape, const Format& format, MxRecipe recipe,
                    std::uint8_t* values, std::uint8_t* scales) {
  require_size(shape.m, shape.k, "elements");
  require_size(shape.l, shape.m * shape.k, "elements");
  require_pointer(elements, "elements");
  require_pointer(values, "values");
  require_pointer(scales, "scales");
  const Quantised result = quantise(std::span(elements, shape.elements()), shape.m, shape.k, shape.l, format, recipe);
  std::ranges::copy(result.values.bytes, values);
  std::ranges::copy(result.scales.bytes, scales);
  return result.global_scale;
}

Tiling checked_swizzle(std::int32_t layout, std::int64_t rows, std::int64_t columns) {
  if (!is_swizzle(layout)) {
    throw InputError(fmt::format("{} is no swizzle; give FP4CHECK_SWIZZLE_128X4 or FP4CHECK_SWIZZLE_8X4", layout));
  }
  require_size(rows, columns, "scales");
  return static_cast<Tiling>(layout);
}

// Calls `visit` with the linear and the swizzled offset of each scale.
template <typename Visit>
void for_each_scale(Tiling tiling, std::int64_t rows, std::int64_t columns, const Visit& visit) {
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) visit(i * columns + j, swizzled_offset(tiling, i, j, columns));
  }
}

}  // namespace
}  // namespace fp4check

using namespace fp4check;

int fp4check_reference_gemv(const fp4check_gemv_args* args) {
  return status_of([&] {
    require_pointer(args, "args");
    gemv(widened(args));
  });
}

int fp4check_quantise(const float* elements, int64_t rows, int64_t k, int64_t batches, uint8_t* values, uint8_t* scales,
                      float* global_scale) {
  return status_of([&] {
    require_pointer(global_scale, "global_scale");
    *global_scale = quantise_into(elements, {rows, k, batches}, kNvfp4, {}, values, scales);
  });
}

int fp4check_quantise_mx(const float* elements, int64_t rows, int64_t k, int64_t batches, int32_t type, int32_t recipe,
                         uint8_t* values, uint8_t* scales) {
  return status_of([&] {
    if (type != FP4CHECK_E2M1X2 && type != FP4CHECK_E4M3)
      throw InputError(fmt::format("MX values cannot have the type {}; give FP4CHECK_E2M1X2 or FP4CHECK_E4M3", type));
    if (recipe < 0 || recipe >= std::ssize(kMxRecipes))
      throw InputError(fmt::format("{} is no recipe; give an fp4check_mx_recipe", recipe));
    quantise_into(elements, {rows, k, batches}, type == FP4CHECK_E4M3 ? kMxfp8 : kMxfp4, kMxRecipes[recipe], values,
                  scales);
  });
}

int fp4check_swizzled_bytes(int32_t layout, int64_t rows, int64_t columns, int64_t* bytes) {
  return status_of([&] {
    require_pointer(bytes, "bytes");
    *bytes = swizzled_bytes(checked_swizzle(layout, rows, columns), rows, columns);
  });
}

int fp4check_swizzle(int32_t layout, int64_t rows, int64_t columns, const uint8_t* linear, uint8_t* swizzled) {
  return status_of([&] {
    const Tiling tiling = checked_swizzle(layout, rows, columns);
    require_pointer(linear, "linear");
    require_pointer(swizzled, "swizzled");
    std::fill_n(swizzled, swizzled_bytes(tiling, rows, columns), 0);
    for_each_scale(tiling, rows, columns, [&](std::int64_t from, std::int64_t to) { swizzled[to] = linear[from]; });
  });
}

int fp4check_unswizzle(int32_t layout, int64_t rows, int64_t columns, const uint8_t* swizzled, uint8_t* linear) {
  return status_of([&] {
    const Tiling tiling = checked_swizzle(layout, rows, columns);
    require_pointer(swizzled, "swizzled");
    require_pointer(linear, "linear");
    for_each_scale(tiling, rows, columns, [&](std::int64_t to, std::int64_t from) { linear[to] = swizzled[from]; });
  });
}

const char* fp4check_last_error() { return last_error.data(); }
