#include "ptx/emulator/instructions/matrix_descriptor.hpp"

#include <fmt/core.h>

#include <cstring>

#include "ptx/emulator/machine/block.hpp"
#include "ptx/emulator/machine/tensor_map.hpp"

namespace fp4check::ptx::emulator {
namespace {

constexpr U32 kPieceBytes = TensorReads::kPieceBytes, kCoreRows = 8;

constexpr U32 offset_field(U64 bits, int first) { return static_cast<U32>(bits >> first & 0x3FFF) * kPieceBytes; }

}  // namespace

MatrixDescriptor::MatrixDescriptor(const Issuer& issuer, Block& owner, U64 bits, Family family)
    : issuer_(issuer),
      owner_(owner),
      start_(offset_field(bits, 0)),
      leading_(offset_field(bits, 16)),
      stride_(offset_field(bits, 32)) {
  constexpr auto kWidths = std::to_array<U32>({kPieceBytes, 0, 128, 0, 64, 0, 32, 0});
  const bool is_tcgen05 = family == Family::kTcgen05;
  const U64 mode = is_tcgen05 ? bits >> 61 : bits >> 62 << 1;
  width_ = kWidths.at(mode);
  const bool has_base_offset = mode != 0 && (bits >> 49 & 7) != 0;  // It means nothing without a swizzle.
  if (mode == 1 || has_base_offset || (is_tcgen05 && (bits >> 52 & 1) != 0))
    throw Unsupported("a matrix descriptor with atoms of 32 bytes, a base offset or an absolute address");
  if (width_ == 0 || (is_tcgen05 && (bits >> 46 & 7) != 1)) {
    issuer.misuse(width_ == 0 ? "a matrix descriptor names no swizzle mode"
                              : "a matrix descriptor lacks the constant 1 in its bits 46 to 48",
                  fmt::format("it is {:#018x}", bits));
  }
  owner.tensor_reads.compare_swizzle(issuer, start_, width_);
}

const U8* MatrixDescriptor::piece_at(U32 offset) const {
  return owner_.tensor_reads.read_piece(issuer_, swizzled(start_ + offset, width_), start_ + offset < watched_end_);
}

// A narrow tile of tokens starts its scales in the middle of a scale tile. The copy then runs on into the next one,
// which may be another stage's, and those rows go to lanes that no mma uses.
void MatrixDescriptor::read_scales(std::span<U8> rows) {
  constexpr U32 kScaleTileBytes = 512;
  if (start_ % kScaleTileBytes != 0) watched_end_ = (start_ / kScaleTileBytes + 1) * kScaleTileBytes;
  read_k_major(0, kPieceBytes, rows);
}

void MatrixDescriptor::read_k_major(U32 first, U32 row_bytes, std::span<U8> rows) const {
  const U32 step = width_ == kPieceBytes ? leading_ : kPieceBytes;
  U8* to = rows.data();
  for (U32 row = first; to != std::to_address(rows.end()); ++row) {
    for (U32 piece = 0; piece < row_bytes / kPieceBytes; ++piece, to += kPieceBytes)
      std::memcpy(to, piece_at(row / kCoreRows * stride_ + row % kCoreRows * width_ + piece * step), kPieceBytes);
  }
}

void MatrixDescriptor::read_mn_major(U32 first, U32 row_bytes, U32 element_bytes, std::span<U8> rows) const {
  const auto count = static_cast<U32>(rows.size() / row_bytes);
  const auto [along_rows, along_k] =
      width_ == kPieceBytes ? std::pair(stride_, leading_) : std::pair(leading_, stride_);
  for (U32 k = 0; k < row_bytes / element_bytes; ++k) {
    for (U32 row = 0; row < count; row += kPieceBytes / element_bytes) {
      const U32 byte = (first + row) * element_bytes;
      const U8* piece =
          piece_at(byte % width_ + byte / width_ * along_rows + k % kCoreRows * width_ + k / kCoreRows * along_k);
      for (U32 i = 0; i < kPieceBytes / element_bytes && row + i < count; ++i)
        std::memcpy(&rows[(row + i) * row_bytes + k * element_bytes], piece + std::size_t{i} * element_bytes,
                    element_bytes);
    }
  }
}

std::vector<Block*> blocks_of_group(const Issuer& issuer, bool is_pair) {
  Block& own = *issuer.warp.block;
  if (!is_pair) return {&own};
  const std::vector<Block*>& all = own.cluster->blocks;
  if ((own.rank | 1) >= all.size() || all[own.rank ^ 1]->has_ended())
    issuer.misuse("an instruction for a pair finds no other block at work in its cluster");
  return {all[own.rank & ~1U], all[own.rank | 1]};
}

}  // namespace fp4check::ptx::emulator
