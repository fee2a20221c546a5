#include "ptx/emulator/machine/warpgroups.hpp"

#include <algorithm>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {

void Warpgroups::issue(const Issuer& issuer) {
  const U32 group = issuer.warp.index / kWarps;
  Member& member = members_[issuer.warp.index];
  if (std::size_t{group + 1} * kWarps > members_.size())
    issuer.misuse("a wgmma runs in a group of fewer than four warps");
  if (!member.has_fenced) issuer.misuse("no wgmma.fence comes before the first wgmma");
  member.latest = issuer.op.place;
  issuer.warp.block->tensor_reads.begin_operation(group, ++member.issued);
}

void Warpgroups::commit(const Warp& warp) { members_[warp.index].commits.push_back(members_[warp.index].issued); }

bool Warpgroups::try_to_wait(const Warp& warp, U32 pending) {
  Member& member = members_[warp.index];
  if (member.commits.size() <= pending) return true;
  const U32 last = member.commits[member.commits.size() - 1 - pending];
  const U32 group = warp.index / kWarps;
  for (U32 other = group * kWarps; last > 0 && other < (group + 1) * kWarps; ++other) {
    if (members_[other].issued < last) return false;
  }
  member.awaited = last;
  member.commits.erase(member.commits.begin(), member.commits.end() - pending);
  warp.block->tensor_reads.end_operations(group, last);
  return true;
}

void Warpgroups::require_all_awaited(const std::vector<Warp>& warps) const {
  for (std::size_t index = 0; index < members_.size(); ++index) {
    const Member& member = members_[index];
    if (member.awaited == member.issued) continue;
    const bool is_committed = !member.commits.empty() && member.commits.back() == member.issued;
    warps[index].fail({.place = member.latest}, 0, FaultKind::kRace,
                      is_committed ? "a race: the block ends, and no wgmma.wait_group has covered a wgmma"
                                   : "a race: the block ends, and no wgmma.commit_group has covered a wgmma");
  }
}

}  // namespace fp4check::ptx::emulator
