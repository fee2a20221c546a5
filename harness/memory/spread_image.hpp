// The image of a spread call holds just the problem's rows and outputs. The worker provides the rest.
#pragma once

#include "harness/memory/image.hpp"

namespace fp4check {

// Replaces the segments of a measured tensor. They begin at `start` in the image, or just after.
void keep_telling_segments(const Call& call, TensorImage& tensor, std::int64_t start);
void write_telling_rows(const Call& call, const TensorImage& tensor, std::uint8_t* image_bytes);

// From c's base, in the order of the problem's outputs.
[[nodiscard]] std::vector<std::int64_t> output_offsets(const Spread& spread, const TensorImage& c);

}  // namespace fp4check
