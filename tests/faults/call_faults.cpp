// Faults of a call as a whole: state kept from earlier calls, and calls that end badly.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <random>
#include <vector>

#include "tests/faults/cpu_gemv.hpp"

namespace fp4check::planted {
namespace {

// A dense copy of an operand that is made again only when the operand's address or shape changes.
class CopyByAddress {
 public:
  Tensor get(const Tensor& source, Index rows, Index columns, Index batches) {
    const std::array key{reinterpret_cast<Index>(source.data), rows, columns, batches};
    const bool changed = key != key_;
    key_ = key;
    bytes_.resize(rows * columns * batches);
    const Tensor copy{bytes_.data(), source.type, FP4CHECK_LINEAR, columns, 1, rows * columns};
    for (Index line = 0; changed && line < rows * batches; ++line) {
      for (Index column = 0; column < columns; ++column) {
        bytes_[line * columns + column] = *address(source, line % rows, column, line / rows);
      }
    }
    return copy;
  }

 private:
  std::array<Index, 4> key_{};
  std::vector<std::uint8_t> bytes_;
};

// The arguments of the first of an unbroken run of calls with one shape.
class PlanByShape {
 public:
  const Args& get(const Args& args) {
    if (args.m != plan_.m || args.k != plan_.k || args.l != plan_.l) plan_ = args;
    return plan_;
  }

 private:
  Args plan_{};
};

int run_unless(bool fails, int status, const Kernel& kernel, const Args& args) {
  return fails ? status : run(kernel, args);
}

constexpr Kernel kKernels[] = {
    {.name = "b_cached_by_address",
     .contract = kContestLike,
     .view =
         [](Args& args) {
           static CopyByAddress cache;
           if (args.l > 1) args.b = cache.get(args.b, 1, row_bytes(args), args.l);
         }},
    {.name = "padded_a_cached_by_address",
     .contract = "k_multiple = 16",
     .view =
         [](Args& args) {
           static CopyByAddress cache;
           if (args.k % 64 != 0) args.a = cache.get(args.a, args.m, row_bytes(args), args.l);
         }},
    {.name = "sfb_cached_by_address",
     .view =
         [](Args& args) {
           static CopyByAddress cache;
           if (args.k >= 2048 && args.sfb.layout == FP4CHECK_LINEAR)
             args.sfb = cache.get(args.sfb, 1, block_count(args), args.l);
         }},
    {.name = "alpha_cached_by_shape",
     .view =
         [](Args& args) {
           static PlanByShape plan;
           args.alpha = plan.get(args).alpha;
         }},
    {.name = "row_stride_cached_by_shape",
     .view =
         [](Args& args) {
           static PlanByShape plan;
           args.a.row_stride = plan.get(args).a.row_stride;
         }},
    {.name = "split_scratch_not_cleared",
     .sum =
         [](const Site& at, Blocks blocks) {
           static std::array<float, 8> slots{};
           if (blocks.size() <= 32) return sum_fp32(at, blocks);
           const std::size_t width = std::max<std::size_t>(32, (blocks.size() + 7) / 8);
           for (std::size_t first = 0; first < blocks.size(); first += width) {
             slots[first / width] =
                 static_cast<float>(sum_fp32(at, blocks.subspan(first, std::min(width, blocks.size() - first))));
           }
           float sum = 0;
           for (const float partial : slots) sum += partial;
           return Sum{sum};
         }},
    {.name = "tail_staging_not_cleared",
     .term =
         [](const Site& at, const Block& block) {
           static Block staged{};
           if (at.count == kBlock) return exact_term(at, block);
           const Codes left_over = ~keep_first(~Codes{0}, at.count);
           staged = {block.a | (staged.a & left_over), block.b | (staged.b & left_over), block.sfa, block.sfb};
           return exact_term(at, staged);
         }},
    {.name = "race_that_always_loses",
     .sum =
         [](const Site& at, Blocks blocks) {
           static std::minstd_rand timing(std::random_device{}());
           return sum_fp32(at, blocks) * (blocks.size() < 64 ? 1 : 2 + timing() % 50);
         }},
    {.name = "first_call_races_set_up",
     .view =
         [](Args& args) {
           static bool ready = false;
           if (!ready) args.alpha = 0;
           ready = true;
         }},
    {.name = "every_64th_call_drops_a_block",
     .extent =
         [](const Args& args) {
           static Index calls = 0;
           return ++calls % 64 == 0 ? round_down(args.k - 1, kBlock) : args.k;
         }},
    {.name = "rare_lost_update",
     .sum =
         [](const Site& at, Blocks blocks) {
           static std::minstd_rand race(std::random_device{}());
           return sum_fp32(at, blocks.size() > 16 && race() % 5000 == 0 ? blocks.subspan(16) : blocks);
         }},
    {.name = "crash_on_three_blocks",
     .view =
         [](Args& args) {
           if (block_count(args) == 3) std::raise(SIGSEGV);
         }},
    {.name = "crash_on_zero_scale",
     .sfb =
         [](const Site& at) {
           if (at.block == 0 && sfb_byte(at) == 0) std::raise(SIGFPE);
           return load_sfb(at);
         }},
    {.name = "abort_on_8x4_with_bf16",
     .view =
         [](Args& args) {
           if (args.sfb.layout == FP4CHECK_SWIZZLE_8X4 && args.c.type == FP4CHECK_BF16) std::abort();
         }},
    {.name = "exit_on_many_batches",
     .view =
         [](Args& args) {
           if (args.l > 1024) std::_Exit(0);
         }},
    {.name = "hang_on_nine_tiles",
     .view =
         [](Args& args) {
           while (ceil_div(args.k, 128) == 9) pause();
         }},
    {.name = "refuses_odd_k",
     .launch = [](const Kernel& kernel,
                  const Args& args) { return run_unless(args.k % 2 == 1, FP4CHECK_REFUSED, kernel, args); }},
    {.name = "refuses_its_largest_l",
     .contract = "max_l = 12",
     .launch = [](const Kernel& kernel,
                  const Args& args) { return run_unless(args.l >= 12, FP4CHECK_REFUSED, kernel, args); }},
    {.name = "refuses_after_writing",
     .launch = [](const Kernel& kernel, const Args& args) -> int {
       if (args.l == 1 || args.sfa.layout != FP4CHECK_SWIZZLE_8X4) return run(kernel, args);
       Args first_batch = args;
       first_batch.l = 1;
       run(kernel, first_batch);
       return FP4CHECK_REFUSED;
     }},
    {.name = "error_on_long_rows",
     .launch = [](const Kernel& kernel,
                  const Args& args) { return run_unless(args.k > 49152, FP4CHECK_ERROR, kernel, args); }},
};

}  // namespace

std::span<const Kernel> call_faults() { return kKernels; }

}  // namespace fp4check::planted
