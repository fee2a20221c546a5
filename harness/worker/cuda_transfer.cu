#include <cuda_runtime.h>

#include "harness/worker/cuda_transfer.hpp"

namespace fp4check::worker {
namespace {

constexpr int kThreads = 1024;
constexpr int kWidth = sizeof(uint4);

// Spreads a piece over the grid, by vectors where both sides line up and by bytes elsewhere. Each piece starts on
// another block, so that small ones are moved side by side.
template <typename OnVector, typename OnByte>
__device__ void walk(int piece, const void* first, const void* second, std::int64_t size, OnVector on_vector,
                     OnByte on_byte) {
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  const bool lined_up = (address - reinterpret_cast<std::uintptr_t>(second)) % kWidth == 0;
  const auto to_boundary = static_cast<std::int64_t>(-address % kWidth);
  const std::int64_t head = lined_up && to_boundary < size ? to_boundary : size;
  const std::int64_t vectors = (size - head) / kWidth;
  const std::int64_t thread = std::int64_t{(blockIdx.x + 16U * piece) % gridDim.x} * kThreads + threadIdx.x;
  const std::int64_t threads = std::int64_t{gridDim.x} * kThreads;
  for (std::int64_t i = thread; i < vectors; i += threads) on_vector(head + i * kWidth);
  for (std::int64_t i = thread; i < size - vectors * kWidth; i += threads) on_byte(i < head ? i : i + vectors * kWidth);
}

__device__ uint4 load_vector(const std::uint8_t* from) { return *reinterpret_cast<const uint4*>(from); }

__device__ void copy(int piece, std::uint8_t* to, const std::uint8_t* from, std::int64_t size) {
  walk(
      piece, to, from, size, [=](std::int64_t at) { *reinterpret_cast<uint4*>(to + at) = load_vector(from + at); },
      [=](std::int64_t at) { to[at] = from[at]; });
}

__global__ void __launch_bounds__(kThreads)
    fp4check_place(Transfer transfer, bool decoy, std::uint32_t shared_word, int shared_words) {
  extern __shared__ std::uint32_t shared[];
  volatile std::uint32_t* words = shared;
  for (int i = static_cast<int>(threadIdx.x); i < shared_words; i += kThreads) words[i] = shared_word;
  if (blockIdx.x == 0 && threadIdx.x == 0) *transfer.changed_input = kNothingChanged;
  for (int p = 0; p < transfer.piece_count; ++p) {
    const Piece piece = transfer.pieces[p];
    auto* memory = reinterpret_cast<std::uint8_t*>(piece.address);
    if (decoy && piece.has_decoy) {
      walk(p, memory, memory + 1, piece.size, [](std::int64_t) {}, [=](std::int64_t at) { memory[at] = piece.decoy; });
    } else {
      copy(p, memory, transfer.image + piece.position, piece.size);
    }
  }
}

__global__ void __launch_bounds__(kThreads) fp4check_collect(Transfer transfer) {
  unsigned long long changed = kNothingChanged;
  for (int p = 0; p < transfer.piece_count; ++p) {
    const Piece piece = transfer.pieces[p];
    const auto* now = reinterpret_cast<const std::uint8_t*>(piece.address);
    if (piece.is_output) {
      copy(p, transfer.result + (piece.position - transfer.result_position), now, piece.size);
      continue;
    }
    const std::uint8_t* before = transfer.image + piece.position;
    const auto compare_byte = [&](std::int64_t at) {
      const std::int64_t position = piece.position + at;
      if (now[at] != before[at]) changed = min(changed, static_cast<unsigned long long>(position));
    };
    const auto compare_vector = [&](std::int64_t at) {
      const uint4 x = load_vector(now + at);
      const uint4 y = load_vector(before + at);
      if (x.x == y.x && x.y == y.y && x.z == y.z && x.w == y.w) return;
      for (int i = 0; i < kWidth; ++i) compare_byte(at + i);
    };
    walk(p, now, before, piece.size, compare_vector, compare_byte);
  }
  if (changed != kNothingChanged) atomicMin(transfer.changed_input, changed);
}

__global__ void fp4check_hold(const volatile int* released) {
  constexpr long long kLongest = 40'000'000;  // Cycles: some 20 ms, in case the call waits for this stream.
  constexpr long long kHeadStart = 600'000;   // Time for work on other streams to run too early.
  const long long start = clock64();
  while (*released == 0 && clock64() - start < kLongest) {
  }
  const long long release = clock64();
  while (clock64() - release < kHeadStart) {
  }
}

}  // namespace

cudaError_t prepare_transfers(const TransferGrid& grid) {
  // Loading a kernel waits for the device, so none may be loaded late, behind a held stream.
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, fp4check_collect);
  cudaFuncGetAttributes(&attributes, fp4check_hold);
  return cudaFuncSetAttribute(fp4check_place, cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes);
}

cudaError_t place_pieces(const Transfer& transfer, bool decoy, std::uint32_t shared_word, const TransferGrid& grid,
                         cudaStream_t stream) {
  fp4check_place<<<grid.blocks, kThreads, grid.shared_bytes, stream>>>(transfer, decoy, shared_word,
                                                                       grid.shared_bytes / 4);
  return cudaGetLastError();
}

cudaError_t collect_pieces(const Transfer& transfer, const TransferGrid& grid, cudaStream_t stream) {
  fp4check_collect<<<grid.blocks, kThreads, 0, stream>>>(transfer);
  return cudaGetLastError();
}

cudaError_t hold_stream(const volatile int* released, cudaStream_t stream) {
  fp4check_hold<<<1, 1, 0, stream>>>(released);
  return cudaGetLastError();
}

}  // namespace fp4check::worker
