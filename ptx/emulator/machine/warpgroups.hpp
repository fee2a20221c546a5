// The wgmma operations that a block's groups of four warps have under way (PTX ISA 9.7.15.7).
//
// Each warp does its quarter of an operation at once. A wait ends once all four have done theirs, since CUTLASS lets
// one thread release a stage for its whole group.
#pragma once

#include <deque>
#include <vector>

#include "ptx/emulator/races/tensor_reads.hpp"

namespace fp4check::ptx::emulator {

class Warpgroups {
 public:
  static constexpr U32 kWarps = 4;

  void begin(U32 warps) { members_.assign(warps, {}); }

  void fence(const Warp& warp) { members_[warp.index].has_fenced = true; }
  void issue(const Issuer& issuer);
  void commit(const Warp& warp);
  // Ends all committed groups but the latest `pending`. False while another warp has still to issue one of them.
  bool try_to_wait(const Warp& warp, U32 pending);
  void require_all_awaited(const std::vector<Warp>& warps) const;

 private:
  struct Member {
    bool has_fenced = false;
    U32 issued = 0, awaited = 0;
    std::deque<U32> commits;  // How many it had issued at each that it has not awaited.
    Place latest = 0;
  };

  std::vector<Member> members_;
};

}  // namespace fp4check::ptx::emulator
