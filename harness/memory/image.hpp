// The bytes of one call, ready to be copied to the addresses that the kernel will get.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"
#include "harness/contract/convention.hpp"

namespace fp4check {

// A run of bytes that is contiguous both in the kernel's memory and in the image.
struct Segment {
  std::int64_t offset = 0;    // From the tensor's base; negative where it begins in the margin.
  std::int64_t position = 0;  // In Image::bytes.
  std::int64_t size = 0;
};

struct TensorImage {
  Role role = Role::kA;
  Extents extents;
  Layout layout;  // As the kernel sees it.
  Layout stored;  // The same, with a far stride closed up.
  Guard guard = Guard::kNone;
  bool has_slack = false;
  std::int64_t alignment = 1;
  std::int64_t size = 0;                   // From the base to the end of the last element.
  std::int64_t origin = 0;                 // The position of the base in Image::bytes.
  std::int64_t readable_size = 0;          // The size, rounded up as the contract allows.
  std::optional<std::uint8_t> background;  // In a spread call, what lies between the segments.
  std::optional<std::uint8_t> decoy;       // What an input holds in a warm-up call, or before it is ready.
  std::vector<Segment> segments;

  std::int64_t begin() const { return segments.front().position; }
  std::int64_t end() const { return segments.back().position + segments.back().size; }
  // Not for a spread call.
  std::int64_t position_of(std::int64_t row, std::int64_t column, std::int64_t batch) const {
    return origin + stored.offset(row, column, batch, extents.columns);
  }
  std::int64_t offset_at(std::int64_t position) const;
  std::int64_t position_at(std::int64_t offset) const;
};

struct Image {
  Shape shape;  // As the kernel is told it.
  Formats formats;
  bool has_token_axis = false;
  float alpha = 1;
  OutputType output = OutputType::kF16;
  Launch launch = Launch::kDefaultStream;
  Poison shared_memory = Poison::kZero;
  std::vector<TensorImage> tensors;  // Indexed by role.
  std::vector<std::uint8_t> bytes;
  std::optional<Spread> spread;
  std::int64_t tuning = 0;
  bool is_in_lockstep = false;

  const TensorImage& operator[](Role role) const { return tensors[index_of(role)]; }
  // What the kernel is told of a tensor, but for its address.
  fp4check_tensor descriptor_of(Role role) const;
  bool has(Role role) const { return !is_scale(role) || format_of(role, formats).has_scales; }
  std::span<std::uint8_t> bytes_of(Role role) {
    return {bytes.data() + (*this)[role].begin(), bytes.data() + (*this)[role].end()};
  }
};

// The contract says how far past its end an input may be read, and which scales a decoy may be.
[[nodiscard]] Image make_image(const Call& call, const Convention& convention, const Contract& contract = {});

// What each output holds before the call.
[[nodiscard]] OutputBits output_poison(Poison poison, OutputType type);

// Fills in the outputs, and any stray write among them, from c's bytes after the call.
void read_outputs(const Image& image, std::span<const std::uint8_t> c_bytes, Observation& observation);

}  // namespace fp4check
