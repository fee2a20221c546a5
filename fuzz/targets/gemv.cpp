// The fast reference gives the plain one's bits, on every instruction set and in every layout.
#include "reference/gemv.hpp"

#include <hwy/targets.h>

#include <bit>

#include "fuzz/targets/support.hpp"
#include "reference/fast/row_kernels.hpp"

namespace fp4check {
namespace {

// `bytes` ends with the tensor, so that ASan sees a read past it. Strides may overlap, since nothing is written.
TensorView choose_tensor(Choices& choices, Tiling tiling, std::int64_t rows, std::int64_t columns, std::int64_t batches,
                         std::vector<std::uint8_t>& bytes, std::int64_t column_bytes = 1) {
  Layout layout = dense_layout(tiling, rows, columns, column_bytes);
  if (choices.flag()) {
    if (tiling == Tiling::kLinear) {
      layout.col_stride = choices.between(0, 3);
      layout.row_stride = choices.between(0, 1023);
    }
    layout.batch_stride = choices.between(0, 1023);
  }
  const std::int64_t batch_bytes = tiling == Tiling::kLinear
                                       ? layout.offset(rows - 1, columns - 1, 0, columns) + column_bytes
                                       : swizzled_bytes(tiling, rows, columns);
  bytes.resize((batches - 1) * layout.batch_stride + batch_bytes);
  choices.fill(bytes);
  return {bytes.data(), layout};
}

}  // namespace

void fuzz_one(std::string_view input) {
  static const std::vector<std::int64_t> instruction_sets = row_kernel_targets();
  constexpr std::int64_t kMostElementsInBatch = 2048;
  Choices choices(input);
  GemvView inputs;
  Shape& shape = inputs.shape;
  shape.m = choices.between(1, 160);
  shape.k = choices.between(1, kMostElementsInBatch / shape.m);
  shape.l = choices.between(1, 3);
  inputs.output = choices.up_to(OutputType::kF32);
  inputs.alpha = std::bit_cast<float>(static_cast<std::uint32_t>(choices.between(0, UINT32_MAX)));
  const Tiling sfa_tiling = choices.up_to(Tiling::k8x4);
  const Tiling sfb_tiling = choices.up_to(Tiling::k8x4);
  std::vector<std::uint8_t> a, b, sfa, sfb;
  shape.n = choices.between(1, 3);
  inputs.formats = all_pairs()[choices.between(0, std::ssize(all_pairs()) - 1)];
  const auto& [of_a, of_b] = inputs.formats;
  inputs.a = choose_tensor(choices, Tiling::kLinear, shape.m, of_a->columns(shape.k), shape.l, a);
  inputs.b =
      choose_tensor(choices, Tiling::kLinear, shape.n, of_b->columns(shape.k), shape.l, b, of_b->value.column_bytes());
  inputs.sfa = choose_tensor(choices, sfa_tiling, shape.m, of_a->blocks(shape.k), shape.l, sfa);
  if (of_b->has_scales) inputs.sfb = choose_tensor(choices, sfb_tiling, shape.n, of_b->blocks(shape.k), shape.l, sfb);

  const std::vector<RowTerms> terms = plain_row_terms(inputs);
  const std::vector<OutputBits> outputs = plain_gemv(inputs);
  for (const std::int64_t instruction_set : instruction_sets) {
    hwy::SetSupportedTargetsForTest(instruction_set);
    require(best_row_kernels().target == instruction_set, "each instruction set gets its turn");
    require(fast_row_terms(inputs) == terms, "the fast and the plain reference find the same terms");
    require(fast_gemv(inputs) == outputs, "the fast and the plain reference give the same bits");
  }
}

}  // namespace fp4check
