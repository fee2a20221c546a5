#include "ptx/emulator/instructions/special_registers.hpp"

#include <algorithm>
#include <string>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {
namespace {

// `axis` is 0, 1 or 2 for .x, .y and .z.
template <auto kRead>
void read_lanes(const Op& op, Warp& warp, void* result) {
  using Word = decltype(kRead(warp, 0, 0));
  for (int lane = 0; lane < kLanes; ++lane) static_cast<Word*>(result)[lane] = kRead(warp, op.value, lane);
}

template <auto kRead>
void read_uniform(const Op& op, Warp& warp, void* result) {
  const auto word = kRead(*warp.block, op.value);
  std::fill_n(static_cast<std::remove_const_t<decltype(word)>*>(result), kLanes, word);
}

// Time runs fast, so that a kernel that waits for it is not taken for one that hangs.
U64 next_time(Block& block) { return block.clock += 1 << 12; }

U32 total_shared_bytes(const Launch& launch) {
  constexpr U32 kUnit = 128;  // In which shared memory is allotted.
  return (launch.kernel->static_shared_bytes + launch.dynamic_shared_bytes + kUnit - 1) / kUnit * kUnit;
}

struct SpecialRegister {
  std::string_view name;
  Handler read;
  bool is_wide = false;
};

const auto kSpecialRegisters = std::to_array<SpecialRegister>({
    {"%tid", read_lanes<[](Warp& warp, U64 axis, int lane) { return warp.thread_ids[axis].words[lane]; }>},
    {"%laneid", read_lanes<[](Warp&, U64, int lane) { return static_cast<U32>(lane); }>},
    {"%warpid", read_lanes<[](Warp& warp, U64, int) { return warp.index; }>},
    {"%lanemask_eq", read_lanes<[](Warp&, U64, int lane) { return 1U << lane; }>},
    {"%lanemask_lt", read_lanes<[](Warp&, U64, int lane) { return ~(~0U << lane); }>},
    {"%lanemask_le", read_lanes<[](Warp&, U64, int lane) { return ~(~1U << lane); }>},
    {"%lanemask_gt", read_lanes<[](Warp&, U64, int lane) { return ~1U << lane; }>},
    {"%lanemask_ge", read_lanes<[](Warp&, U64, int lane) { return ~0U << lane; }>},
    {"%ntid", read_uniform<[](Block& block, U64 axis) { return block.launch->block[axis]; }>},
    {"%ctaid", read_uniform<[](Block& block, U64 axis) { return block.id[axis]; }>},
    {"%nctaid", read_uniform<[](Block& block, U64 axis) { return block.launch->grid[axis]; }>},
    {"%nwarpid", read_uniform<[](Block& block, U64) { return block.launch->chip.threads_per_sm / kLanes; }>},
    {"%smid", read_uniform<[](Block& block, U64) { return static_cast<U32>(block.number % kMultiprocessors); }>},
    {"%nsmid", read_uniform<[](Block&, U64) { return kMultiprocessors; }>},
    {"%dynamic_smem_size", read_uniform<[](Block& block, U64) { return block.launch->dynamic_shared_bytes; }>},
    {"%total_smem_size", read_uniform<[](Block& block, U64) { return total_shared_bytes(*block.launch); }>},
    {"%clock", read_uniform<[](Block& block, U64) { return static_cast<U32>(next_time(block)); }>},
    {"%clock64", read_uniform<[](Block& block, U64) { return next_time(block); }>, true},
    {"%globaltimer", read_uniform<[](Block& block, U64) { return next_time(block); }>, true},
    {"%clusterid", read_uniform<[](Block& block, U64 axis) { return block.id[axis] / block.launch->cluster[axis]; }>},
    {"%nclusterid", read_uniform<[](Block& block, U64 axis) { return block.launch->clusters()[axis]; }>},
    {"%cluster_ctaid",
     read_uniform<[](Block& block, U64 axis) { return block.id[axis] % block.launch->cluster[axis]; }>},
    {"%cluster_nctaid", read_uniform<[](Block& block, U64 axis) { return block.launch->cluster[axis]; }>},
    {"%cluster_ctarank", read_uniform<[](Block& block, U64) { return block.rank; }>},
    {"%cluster_nctarank",
     read_uniform<[](Block& block, U64) { return static_cast<U32>(block.cluster->blocks.size()); }>},
    // Cooperative groups find the barrier of their grid through these two.
    {"%envreg1", read_uniform<[](Block& block, U64) { return static_cast<U32>(block.launch->grid_barrier >> 32); }>},
    {"%envreg2", read_uniform<[](Block& block, U64) { return static_cast<U32>(block.launch->grid_barrier); }>},
});

}  // namespace

Value read_special_register(Builder& builder, std::string_view name) {
  const bool has_axis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  const auto* found =
      std::ranges::find(kSpecialRegisters, name.substr(0, name.size() - (has_axis ? 2 : 0)), &SpecialRegister::name);
  if (found == kSpecialRegisters.end()) throw Unsupported("the register " + std::string(name));
  return builder.compute(found->read, found->is_wide, {}, has_axis ? name.back() - 'x' : 0);
}

}  // namespace fp4check::ptx::emulator
