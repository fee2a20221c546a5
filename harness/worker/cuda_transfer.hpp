// The harness's own GPU kernels. One launch moves every piece of a call, where a copy for each would take longer than
// the kernel under test.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "harness/worker/device.hpp"

namespace fp4check::worker {

inline constexpr unsigned long long kNothingChanged = ~0ULL;

// All pointers are ones that the device can follow.
struct Transfer {
  const std::uint8_t* image;
  const Piece* pieces;
  int piece_count;
  std::uint8_t* result;
  std::int64_t result_position;
  unsigned long long* changed_input;
};

struct TransferGrid {
  int blocks;        // One for each multiprocessor.
  int shared_bytes;  // All that a block may have.
};

cudaError_t prepare_transfers(const TransferGrid& grid);

// Writes the pieces, or a decoy in their place, and leaves `shared_word` all over shared memory.
cudaError_t place_pieces(const Transfer& transfer, bool decoy, std::uint32_t shared_word, const TransferGrid& grid,
                         cudaStream_t stream);

// Copies the output pieces to `result`, and compares the others with the image.
cudaError_t collect_pieces(const Transfer& transfer, const TransferGrid& grid, cudaStream_t stream);

// Keeps the stream busy until a little after *released is set, or for some milliseconds at most.
cudaError_t hold_stream(const volatile int* released, cudaStream_t stream);

}  // namespace fp4check::worker
