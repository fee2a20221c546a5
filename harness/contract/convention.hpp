// The ways in which a kernel takes its tensors.
#pragma once

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

struct Convention {
  std::string_view default_contract;  // For a kernel that declares none.
  bool takes_alpha = true;
  bool takes_the_family = true;  // Other formats than NVFP4, and more than one token.
  std::int64_t k_multiple = 1;   // Above 1 where the kernel reads K off a tensor of bytes.
  // The scales always come linear, with copies in the 128x4 layout beside them, whatever the placement says.
  bool takes_scales_twice = false;
  bool is_python =
      false;  // It cannot be emulated, gets a lighter plan, and is too slow to restart for each experiment.
  double timeout_factor = 1;
  double call_cost = 0, new_process_cost = 0;  // On top of the device's costs.

  bool can_express(const Call& call) const;
  // The part of a contract that such a kernel can be asked for at all.
  [[nodiscard]] Contract expressible_part(Contract contract) const;
};

// That of fp4check/kernel.h.
inline constexpr Convention kNativeConvention{.default_contract = "full"};

inline constexpr Convention kContestConvention{
    .default_contract = "contest",
    .takes_alpha = false,
    .takes_the_family = false,
    .k_multiple = 2,
    .takes_scales_twice = true,
    .is_python = true,
    .timeout_factor = 12,  // A submission may compile inside a call, in ways that the adapter cannot see.
    .call_cost = 300e-6,
    .new_process_cost = 0.05};

}  // namespace fp4check
