// A saved case is refused with its name, or can be replayed and survives being saved again.
#include "harness/case_file.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "fuzz/targets/support.hpp"
#include "harness/memory/image.hpp"
#include "reference/gemv.hpp"

namespace fp4check {
namespace {

// A few bytes can ask for gigabytes of gaps.
bool is_quick_to_place(const Call& call) {
  return std::ranges::all_of(kRoles, [&](Role role) {
    TensorPlacement near = call.placement[role];
    near.far_axis.reset();
    const Extents extents = extents_of(role, call.problem, call.placement);
    return bytes_spanned(layout_of(near, extents), extents) <= 1 << 18;
  });
}

// Otherwise a replay would accuse a sound kernel.
void check_replay(const Call& call) {
  const Image image = make_image(call, kNativeConvention);
  const auto placed = [&](Role role) { return TensorView{&image.bytes[image[role].origin], image[role].stored}; };
  const GemvView seen{image.shape,        placed(Role::kA), placed(Role::kB), placed(Role::kSfa),
                      placed(Role::kSfb), image.alpha,      image.output,     image.formats};
  require(fast_row_terms(seen) == fast_row_terms(view_of(call.problem)), "a kernel is given the saved problem");
}

}  // namespace

void fuzz_one(std::string_view input) {
  const std::vector<std::uint8_t> bytes = as_tensor_file(input);
  const auto saved = unless_refused<InputError>("case", [&] { return parse_case(bytes, "case"); });
  if (!saved) return;
  require(!saved->calls.calls.empty() && saved->calls.repeats > 0, "a case makes a call");
  for (const Call& call : saved->calls.calls) {
    require(within_limits(call.problem.shape, call.placement.b_rows), "a call is within the limits");
    if (is_quick_to_place(call)) check_replay(call);
  }

  save_case(scratch_file(), *saved);
  const SavedCase copy = load_case(scratch_file());
  require(copy.calls == saved->calls, "calls read back the same");
  require(copy.contract == saved->contract, "the contract reads back the same");
  require(copy.kernel == printable(saved->kernel) && copy.property == saved->property &&
              copy.diagnosis == printable(saved->diagnosis),
          "text reads back the same");
}

}  // namespace fp4check
