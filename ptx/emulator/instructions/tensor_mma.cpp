// tcgen05.mma (PTX ISA 9.7.16.10). Each output is its exact sum in a double, cut toward zero to fp32. The published
// models of Blackwell differ from that and from each other in the last bit.
#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "ptx/emulator/decode/float_codes.hpp"
#include "ptx/emulator/instructions/accessing.hpp"
#include "ptx/emulator/instructions/matrix_descriptor.hpp"

namespace fp4check::ptx::emulator::tensor_memory {
namespace {

enum class Kind : U8 { kF16, kF8f6f4, kMxf8f6f4, kMxf4, kMxf4nvf4 };
enum MmaSlots : U8 { kAccumulator, kLeft, kRight, kInstruction, kAdds, kLeftScales, kRightScales };
constexpr U32 kRowBytes = 32;

// What the instruction's text says. It travels as an operation's `value`.
struct Form {
  Kind kind = Kind::kF16;
  U8 scales = 0;  // Of each row; 0 without block scaling.
  bool is_pair = false, takes_left_from_tensor_memory = false;
  U32 spare = 0;
};

enum class Element : U8 { kF16, kBf16, kE4m3, kE5m2, kPaddedE2m1, kE2m1, kUe8m0 };

const std::vector<double>& numbers_of(Element element) {
  static const auto tables = [] {
    std::array<std::vector<double>, 7> all;
    const std::array names{"f16", "bf16", "e4m3x2", "e5m2x2", "e2m1x2", "e2m1x2"};
    for (std::size_t i = 0; i < names.size(); ++i) {
      const Type& type = type_named(names.at(i));
      for (U32 code = 0; code < 1U << (i < 2 ? 16 : type.bits / 2); ++code)
        all.at(i).push_back(decode(code, type.format));
    }
    for (int code = 0; code < 256; ++code) all.back().push_back(code == 255 ? NAN : std::ldexp(1.0, code - 127));
    return all;
  }();
  return tables.at(static_cast<std::size_t>(element));
}

// One of the two matrices, by its fields of the instruction descriptor (9.7.16.4.2).
struct Side {
  Element element = Element::kF16;
  bool is_negated = false, is_transposed = false;
  U32 scale_byte = 0;
};

class Mma {
 public:
  Mma(const Op& op, const Warp& warp, int lane)
      : issuer_{op, warp, lane}, form_(std::bit_cast<Form>(op.value)), bits_(word(kInstruction)) {
    const bool is_scaled = form_.scales > 0;
    m_ = field(24, 5) * 16;
    n_ = field(17, 6) * 8;
    k_ = form_.kind >= Kind::kMxf4 ? 64 : (form_.kind == Kind::kF16 ? 16 : 32);
    left_ = {element_at(7), field(13, 1) != 0, field(15, 1) != 0, is_scaled ? field(29, 2) : 0};
    right_ = {element_at(10), field(14, 1) != 0, field(16, 1) != 0, is_scaled ? field(4, 2) : 0};
    scale_type_ = field(23, 1) != 0 ? Element::kUe8m0 : Element::kE4m3;
    require(form_.is_pair ? m_ == 128 || m_ == 256 : m_ == 128 || (m_ == 64 && !is_scaled),
            "an M that the instruction lacks");
    require(n_ >= 8 && n_ <= 256 && (!form_.is_pair || n_ % 16 == 0), "an N that the instruction lacks");
    require(field(2, 1) == 0, "the sparse bit set");
    require(k_ < 64 || (!left_.is_transposed && !right_.is_transposed), "packed FP4 transposed");
    require(!is_scaled || scale_type_ == Element::kUe8m0 || form_.scales == 4, "UE4M3 scales on blocks of 32");
    require(!is_scaled || (left_.scale_byte % form_.scales == 0 && right_.scale_byte % form_.scales == 0),
            "a scale id that its block size forbids");
    if ((form_.is_pair && m_ == 128) || (is_scaled ? field(31, 1) != 0 : field(4, 2) != 1))
      throw Unsupported("tcgen05.mma with M = 128 on a pair, with K = 96, or with sums that are not fp32");
    rows_ = form_.is_pair ? m_ / 2 : m_;
  }

  void run() {
    const std::vector<Block*> blocks = blocks_of_group(issuer_, form_.is_pair);
    for (Block* block : blocks) block->tensor_memory.begin_operation();
    std::vector<U8> right(std::size_t{n_} * kRowBytes), left(std::size_t{rows_} * kRowBytes);
    const std::size_t share = right.size() / blocks.size();
    for (std::size_t i = 0; i < blocks.size(); ++i)
      read(*blocks[i], kRight, right_, std::span(right).subspan(i * share, share));
    for (Block* block : blocks) {
      TensorMemory& memory = block->tensor_memory;
      if (form_.takes_left_from_tensor_memory) {
        read_left_from(memory, left);
      } else {
        read(*block, kLeft, left_, left);
      }
      multiply(memory, left, right);
      issuer_.warp.block->work += U64{rows_} * n_ * k_ / 200 + (rows_ + n_) * k_ / 8;
    }
  }

 private:
  static constexpr U32 kTileRows = 4, kTileColumns = 8;
  using Four = double __attribute__((vector_size(32)));

  U32 word(int slot) const { return issuer_.warp.row<U32>(issuer_.op.slots[slot])[issuer_.lane]; }
  U32 field(int first, int count) const { return bits_ >> first & ((1U << count) - 1); }

  void require(bool condition, std::string_view lack) const {
    if (condition) return;
    issuer_.misuse(fmt::format("an instruction descriptor has {}", lack), fmt::format("it is {:#010x}", bits_));
  }

  Element element_at(int first) const {
    const U32 code = field(first, 3);
    if (form_.kind == Kind::kF16 || form_.kind >= Kind::kMxf4) {
      require(form_.kind == Kind::kF16 ? code < 2 : code == 1, "a type that its kind lacks");
      return form_.kind == Kind::kF16 ? static_cast<Element>(code) : Element::kE2m1;
    }
    if (code == 3 || code == 4) throw Unsupported("tcgen05.mma on FP6");
    require(code < 2 || code == 5, "a type that its kind lacks");
    return code == 5 ? Element::kPaddedE2m1 : (code == 0 ? Element::kE4m3 : Element::kE5m2);
  }

  void read(Block& block, int slot, const Side& side, std::span<U8> rows) const {
    const MatrixDescriptor matrix(issuer_, block, issuer_.warp.row<U64>(issuer_.op.slots[slot])[issuer_.lane]);
    require(!side.is_transposed || side.element != Element::kPaddedE2m1, "padded FP4 transposed");
    side.is_transposed ? matrix.read_mn_major(0, kRowBytes, kRowBytes / k_, rows)
                       : matrix.read_k_major(0, kRowBytes, rows);
  }

  // With M = 64, each quarter of the lanes holds 16 rows (tmem_frg in cute/atom/mma_traits_sm100.hpp).
  U32 lane_of(U32 row) const { return rows_ == 64 ? row / 16 * 32 + row % 16 : row; }

  TensorMemory::Area access(TensorMemory& memory, int slot, U32 columns, Use use) const {
    // CuTe leaves the selector of a scale's byte in the top two bits of its address (cute/arch/mma_sm100_desc.hpp).
    const U32 address = word(slot) & (slot == kLeftScales || slot == kRightScales ? ~0U >> 2 : ~0U);
    const TensorMemory::Area area = TensorMemory::Area::at(address, 16, columns);
    for (U32 row = 0; row < rows_; row += area.rows)
      memory.access_by_operation(issuer_, {area.row + lane_of(row), area.rows, area.column, columns}, use);
    return area;
  }

  void read_left_from(TensorMemory& memory, std::span<U8> rows) const {
    if (left_.element == Element::kPaddedE2m1) throw Unsupported("tcgen05.mma on padded FP4 in tensor memory");
    require(!left_.is_transposed, "a matrix in tensor memory transposed");
    const TensorMemory::Area area = access(memory, kLeft, kRowBytes / 4, Use::kRead);
    for (U32 row = 0; row < rows_; ++row)
      std::memcpy(&rows[std::size_t{row} * kRowBytes], memory.row(area.row + lane_of(row)) + area.column, kRowBytes);
  }

  // Row r has its scales at lane r % 32 of each quarter, in column r / 32 (tmem_sf_frg in the same header). Where the
  // quarters that use them differ, they count as NaN.
  std::vector<U32> scale_words(TensorMemory& memory, int slot, U32 rows) const {
    std::vector<U32> words(rows);
    if (form_.scales == 0) return words;
    const U32 column = access(memory, slot, (rows + 31) / 32, Use::kRead).column;
    for (U32 row = 0; row < rows; ++row) {
      const auto copy_in = [&](U32 quarter) { return memory.row(row % 32 + 32 * quarter)[column + row / 32]; };
      const bool agree = copy_in(0) == copy_in(1) && copy_in(0) == copy_in(2) && copy_in(0) == copy_in(3);
      words[row] = slot == kLeftScales ? copy_in(row / 32) : (agree ? copy_in(0) : ~0U);
    }
    return words;
  }

  // In tiles of `tile` rows, each with its k outermost.
  void scaled_numbers(const Side& side, std::span<const U8> bytes, std::span<const U32> scales, U32 tile,
                      std::vector<double>& numbers) const {
    const double* values = numbers_of(side.element).data();
    const double* factors = numbers_of(scale_type_).data();
    const U32 block = k_ / std::max<U32>(form_.scales, 1), scale_mask = scale_type_ == Element::kUe8m0 ? 0xFF : 0x7F;
    numbers.resize(scales.size() * k_);
    for (U32 row = 0; row < scales.size(); ++row) {
      const U8* codes = &bytes[std::size_t{row} * kRowBytes];
      double* to = &numbers[std::size_t{row} / tile * tile * k_ + row % tile];
      for (U32 first = 0; first < k_; first += block) {
        double factor =
            form_.scales == 0 ? 1 : factors[scales[row] >> 8 * (side.scale_byte + first / block) & scale_mask];
        if (side.is_negated) factor = -factor;
        if (side.element == Element::kE2m1) {
          scale_packed_fp4(codes + first / 2, block, factor, values, to + std::size_t{first} * tile, tile);
          continue;
        }
        for (std::size_t k = first; k < first + block; ++k)
          to[k * tile] = factor * values[code_at(side.element, codes, k)];
      }
    }
  }

  static void scale_packed_fp4(const U8* codes, U32 count, double factor, const double* values, double* to,
                               std::size_t step) {
#pragma GCC unroll 8
    for (const U8 pair : std::span(codes, count / 2)) {
      to[0] = factor * values[pair & 15];
      to[step] = factor * values[pair >> 4];
      to += 2 * step;
    }
  }

  static U32 code_at(Element element, const U8* row, std::size_t k) {
    if (element == Element::kPaddedE2m1) return row[k / 16 * 16 + k % 16 / 2] >> k % 2 * 4 & 15;
    return element <= Element::kBf16 ? row[2 * k] | row[2 * k + 1] << 8 : row[k];
  }

  void multiply(TensorMemory& memory, std::span<const U8> left, std::span<const U8> right) const {
    thread_local std::vector<double> x, y;
    scaled_numbers(left_, left, scale_words(memory, kLeftScales, rows_), kTileRows, x);
    scaled_numbers(right_, right, scale_words(memory, kRightScales, n_), kTileColumns, y);
    const TensorMemory::Area area = TensorMemory::Area::at(word(kAccumulator), rows_, n_);
    if (!memory.continues_sums(issuer_, area)) {
      if (word(kAdds) != 0) access(memory, kAccumulator, n_, Use::kRead);
      access(memory, kAccumulator, n_, Use::kWrite);
      if (rows_ == TensorMemory::kRows) memory.begin_run(issuer_, area);
    }
    for (U32 row = 0; row < rows_; row += kTileRows) {
      for (U32 column = 0; column < n_; column += kTileColumns)
        multiply_tile(&x[std::size_t{row} * k_], &y[std::size_t{column} * k_],
                      memory.row(area.row + lane_of(row)) + area.column + column);
    }
  }

  void multiply_tile(const double* x, const double* y, U32* outputs) const {
    std::array<Four, std::size_t{2} * kTileRows> sums{};
    for (U32 k = 0; k < k_; ++k, x += kTileRows, y += kTileColumns) {
      Four low, high;
      std::memcpy(&low, y, sizeof low);
      std::memcpy(&high, y + 4, sizeof high);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += x[i / 2] * (i % 2 == 0 ? low : high);
    }
    constexpr U64 kBitsOfAFloat = ~U64{0} << 29;
    const U32 kept = word(kAdds);  // All ones or all zeros.
    const auto* totals = reinterpret_cast<const double*>(sums.data());
    for (U32 row = 0; row < kTileRows; ++row, outputs += TensorMemory::kColumns, totals += kTileColumns) {
#pragma omp simd
      for (U32 i = 0; i < kTileColumns; ++i) {
        const double sum = totals[i] + std::bit_cast<float>(outputs[i] & kept);
        outputs[i] = stored(static_cast<float>(std::bit_cast<double>(std::bit_cast<U64>(sum) & kBitsOfAFloat)));
      }
    }
  }

  Issuer issuer_;
  Form form_;
  U32 bits_;
  U32 m_ = 0, n_ = 0, k_ = 0, rows_ = 0;  // The last is of each block.
  Side left_, right_;
  Element scale_type_ = Element::kE4m3;
};

U8 scales_of_a_row(const Decoding& d, Kind kind) {
  if (kind < Kind::kMxf8f6f4) return 0;
  if (kind == Kind::kMxf8f6f4) return 1;
  return d.has("scale_vec::4X") || d.has("block16") ? 4 : 2;
}

void require_no_lane_disabled(const Op& op, Warp& warp, void* /*result*/) {
  if (warp.lanes_that_hold(op.slots[0]) != 0) throw Unsupported("tcgen05.mma with lanes of its output disabled");
}

}  // namespace

void multiply(Decoding& d) {
  const auto kind =
      static_cast<Kind>(d.which({"kind::f16", "kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"}));
  const Type* left = d.register_type(d.operand(1));
  const Form form{kind, scales_of_a_row(d, kind), d.has("cta_group::2"), left != nullptr && !left->is_wide()};
  std::size_t adds_at = form.scales > 0 ? 6 : 4;
  if (d.operand(adds_at).kind == Operand::Kind::kList) {
    for (const Operand& mask : d.items(adds_at++))
      d.act({.run = require_no_lane_disabled}, {d.source(mask, type_named("b32"))});
  }
  const Type& wide = type_named("b64");
  const Value adds = d.apply([](U32 holds) { return holds != 0; }, d.predicate(adds_at));
  d.act({.run = [](const Op& op, Warp& warp,
                   void*) { for_each_lane(warp.active, [&](int lane) { Mma(op, warp, lane).run(); }); },
         .value = std::bit_cast<U64>(form)},
        {d.word_at(0), form.takes_left_from_tensor_memory ? d.word_at(1) : d.source(1, wide), d.source(2, wide),
         d.word_at(3), adds, form.scales > 0 ? d.word_at(4) : d.word(0), form.scales > 0 ? d.word_at(5) : d.word(0)});
}

}  // namespace fp4check::ptx::emulator::tensor_memory
