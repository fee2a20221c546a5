// The ways in which a kernel takes its tensors.
#pragma once

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

struct Convention {
  // How one operand's scales reach the kernel.
  struct Scales {
    bool are_taken = true;  // If not, they are all 1.
    // If not, the kernel can tell flat scales from linear ones, but not one swizzle from the other.
    bool layout_is_told = true;
    Tiling swizzle = Tiling::k128x4;  // The only one that it then gets.

    bool can_be(Tiling tiling) const { return layout_is_told || tiling == Tiling::kLinear || tiling == swizzle; }
  };

  std::string_view default_contract;  // For a kernel that declares none.
  bool takes_alpha = true;
  bool takes_other_formats = true;  // Than NVFP4.
  bool takes_tokens = true;         // More than one. A tuple then is that of the contest's GEMM task.
  std::int64_t k_multiple = 1;      // Above 1 where the kernel reads K off a tensor of bytes.
  // The scales always come linear, with copies in the 128x4 layout beside them, whatever the placement says.
  bool takes_scales_twice = false;
  // It gets a lighter plan, and is too slow to restart for each experiment.
  bool is_python = false;
  double timeout_factor = 1;
  double call_cost = 0, new_process_cost = 0;  // On top of the device's costs.

  bool names_its_tensors = false;  // It is a Python function, whose parameters decide the fields below.
  bool prepares = false;           // Each weight goes through a function of the kernel's before it is used.
  bool has_batch_axis = true;
  Scales sfa{}, sfb{};
  bool takes_output_type = true;  // If not, it returns a type of its own choice for each pair of formats.
  std::array<std::optional<OutputType>, kFormats.size() * kFormats.size()> returned_types{};

  const Scales& scales(Role role) const { return is_vector(role) ? sfb : sfa; }
  std::optional<OutputType> returned_type(const Formats& pair) const { return returned_types[place_of(pair)]; }
  void set_returned_type(const Formats& pair, OutputType type) { returned_types[place_of(pair)] = type; }

  // The values of the keys that a contract with these operands leaves out.
  [[nodiscard]] Contract defaults(DeviceKind device, const std::vector<Formats>& operands = {}) const;
  // Takes from the contract what the kernel's parameters leave open: the tuple, the batch axis, and what flat scales
  // are.
  void settle_on(const Contract& contract);

  bool can_express(const Call& call) const;
  // The part of a contract that such a kernel can be asked for at all.
  [[nodiscard]] Contract expressible_part(Contract contract) const;

  // Whether the problem has the output type that the kernel returns, and ones for scales that it does not take.
  bool fits(const Problem& problem) const;
  void fit(Problem& problem) const;

 private:
  static std::size_t place_of(const Formats& pair) { return index_of(pair.a) * kFormats.size() + index_of(pair.b); }
};

// That of fp4check/kernel.h.
inline constexpr Convention kNativeConvention{.default_contract = "full"};

inline constexpr Convention kContestConvention{
    .default_contract = "contest",
    .takes_alpha = false,
    .takes_other_formats = false,
    .takes_tokens = false,
    .k_multiple = 2,
    .takes_scales_twice = true,
    .is_python = true,
    .timeout_factor = 12,  // A submission may compile inside a call, in ways that the adapter cannot see.
    .call_cost = 300e-6,
    .new_process_cost = 0.05};

// That of a Python function. `names` has its parameters and those of its `prepare`, and the word "prepare" if it has
// one, with spaces between them.
[[nodiscard]] Convention named_convention(std::string_view names);

}  // namespace fp4check
