// One stage of a pipeline: some columns of a band and of b, with their scales, copied to shared memory as they are.
// The bands must be `Rows` high.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>

#include "async_copy.cuh"
#include "bands.cuh"
#include "half_dot.cuh"
#include "pieces.cuh"

namespace fp4check::kernels {

template <int Rows, int Chunks>
class alignas(128) Stage {
  static_assert(128 % Rows == 0, "Only then is a swizzled row's offset the band's plus that of its index in the band");

 public:
  static constexpr int kRows = Rows;
  static constexpr int kColumns = Chunks * kChunkColumns;

  // `Threads` threads fill the whole stage, with zeros past K. Whole, aligned pieces are copied asynchronously, so the
  // caller commits and waits; the others pass through registers. `aligned` is what has_aligned_pieces says.
  template <int Threads>
  __device__ void request(const fp4check_gemv_args& args, bool aligned, const Band& band, int step, int thread) {
    static_assert(Threads % Chunks == 0, "A thread keeps to one column");
    const Request request{static_cast<int>(args.k), step, thread, aligned};
    const Band vector{band.batch, 0, 1};
    copy_values<Threads>(b_, args.b, vector, request);
    copy_scales<Threads>(sfb_, args.sfb, vector, request);
    copy_values<Threads>(a_, args.a, band, request);
    copy_scales<Threads>(sfa_, args.sfa, band, request);
  }

  __device__ VectorChunk vector(int chunk) const { return {b_[0][chunk], vector_scales(chunk)}; }
  __device__ std::uint32_t vector_word(int chunk, int word) const { return (&b_[0][chunk].x)[word]; }
  __device__ float2 vector_scales(int chunk) const {
    return decode_scale_pair(scales_of_chunk(sfb_[0][chunk / 2], chunk));
  }

  __device__ float add_product(int row, int chunk, const VectorChunk& vector, float sum) const {
    return vector.add_product(a_[row][chunk], decode_scale_pair(scales_of_chunk(sfa_[row][chunk / 2], chunk)), sum);
  }

 private:
  static constexpr int kWords = Chunks / 2;

  struct Request {
    int k, step, thread;
    bool aligned;
  };

  // Rows past the end of the band repeat its last. The narrow type spares the loader most of its 64-bit arithmetic.
  __device__ static std::uint8_t clamp(int row, const Band& band) {
    return static_cast<std::uint8_t>(min(row, band.rows - 1));
  }

  // Visits the rows in which a thread has a piece. Unrolling pays for asynchronous copies only.
  template <int Threads, int Height, int Width, bool Unrolled, typename Visit>
  __device__ static void for_own_rows(int thread, Visit visit) {
    constexpr int kStep = Threads / Width;
    constexpr int kCount = ceil_div(Height, kStep);
#pragma unroll(Unrolled ? kCount : 1)
    for (int i = 0; i < kCount; ++i) {
      const int row = thread / Width + i * kStep;
      if (Height % kStep == 0 || row < Height) visit(row);
    }
  }

  template <int Threads, int Height>
  __device__ static void copy_values(uint4 (&chunks)[Height][Chunks], const fp4check_tensor& values, const Band& band,
                                     const Request& request) {
    const int column = request.thread % Chunks;
    const int chunk = request.step * Chunks + column;
    const std::uint8_t* first = static_cast<const std::uint8_t*>(values.data) + band.batch * values.batch_stride +
                                band.first_row * values.row_stride;
    const auto start = [&](int row) { return first + clamp(row, band) * values.row_stride; };
    if (request.aligned && (chunk + 1) * kChunkColumns <= request.k) {
      for_own_rows<Threads, Height, Chunks, true>(request.thread, [&](int row) {
        copy_16_async(shared_address(&chunks[row][column]), start(row) + chunk * sizeof(uint4), sizeof(uint4));
      });
    } else {
      for_own_rows<Threads, Height, Chunks, false>(
          request.thread, [&](int row) { chunks[row][column] = load_chunk(start(row), chunk, request.k); });
    }
  }

  template <int Threads, int Height>
  __device__ static void copy_scales(std::uint32_t (&words)[Height][kWords], const fp4check_tensor& scales,
                                     const Band& band, const Request& request) {
    const int column = request.thread % kWords;
    const int word = request.step * kWords + column;
    const int blocks = ceil_div(request.k, kBlockSize);
    const std::uint8_t* first = row_start(scales, band.first_row, band.batch, blocks);
    const auto start = [&](int row) { return first + row_offset(scales, clamp(row, band), blocks); };
    if (request.aligned && (word + 1) * kTileColumns <= blocks) {
      for_own_rows<Threads, Height, kWords, true>(request.thread, [&](int row) {
        copy_4_async(shared_address(&words[row][column]), start(row) + word * word_stride(scales), kTileColumns);
      });
    } else {
      for_own_rows<Threads, Height, kWords, false>(
          request.thread, [&](int row) { words[row][column] = load_scale_word(scales, start(row), word, request.k); });
    }
  }

  uint4 a_[Rows][Chunks];
  uint4 b_[1][Chunks];
  std::uint32_t sfa_[Rows][kWords];
  std::uint32_t sfb_[1][kWords];
};

}  // namespace fp4check::kernels
