// Builds a flow graph. Arithmetic is given as lambdas for one lane, from which it makes handlers for a warp.
#pragma once

#include <bit>
#include <cmath>
#include <initializer_list>
#include <map>
#include <span>
#include <type_traits>
#include <utility>

#include "ptx/emulator/decode/flow_graph.hpp"
#include "ptx/emulator/machine/warp.hpp"

namespace fp4check::ptx::emulator {

struct Value {
  Slot slot = 0;
  int bits = 32;  // 64 for a wide one. Below 32, the higher bits are known to be zero.
  bool is_wide() const { return bits == 64; }
};

inline constexpr U32 kCanonicalNan = 0x7FFFFFFF;

// What a row holds for a lambda's result: a mask for a bool, and for any NaN of 32 bits the one that GPUs make.
template <typename Result>
[[gnu::always_inline]] inline auto stored(Result result) {
  if constexpr (std::is_same_v<Result, bool>) {
    return 0 - static_cast<U32>(result);
  } else if constexpr (std::is_same_v<Result, float>) {
    return std::isnan(result) ? kCanonicalNan : std::bit_cast<U32>(result);
  } else {
    static_assert(sizeof(Result) >= 4);
    return result;
  }
}

class Builder {
 public:
  Builder();

  Place place = 0;  // Of what is emitted next.

  Value fresh(bool is_wide);
  Value word(U32 bits) { return constant(bits, false); }
  Value wide(U64 bits) { return constant(bits, true); }
  Value constant(U64 bits, bool is_wide);
  template <typename Pointee>
  Value pointer(Pointee* address) {
    return wide(reinterpret_cast<U64>(address));
  }

  // The lambda captures nothing, and must bear any operands, since it also runs on those of inactive lanes.
  template <typename Lambda, typename... Values>
  Value apply(Lambda /*lambda*/, Values... values) {
    return bind<Lambda>(&Lambda::operator(), values...);
  }
  // The same for a lambda with one template parameter.
  template <typename Number, typename Lambda, typename... Values>
  Value apply_as(Lambda /*lambda*/, Values... values) {
    return bind<Lambda>(&Lambda::template operator()<Number>, values...);
  }
  // A handler that fills `result` for all lanes.
  Value compute(Handler handler, bool is_wide, std::initializer_list<Value> sources, U64 value = 0);
  void emit(Op op, std::span<const Value> results, std::span<const Value> sources);
  void act(const Op& op, std::initializer_list<Value> sources = {}) { emit(op, {}, sources); }
  // If `from` was computed last, that operation writes `to` instead, and `from` is of no more use.
  void assign(Value to, Value from);

  U32 new_block();
  // These end the present block. What follows, up to the next `continue_in`, is unreachable.
  void jump(U32 block);
  void branch(Value predicate, U32 if_true, U32 if_false);
  void exit();
  void continue_in(U32 block) { block_ = block; }

  FlowGraph& graph() { return graph_; }

 private:
  template <typename Lambda, typename... Operands>
  struct Lanewise {
    template <std::size_t... kIndex>
    [[gnu::flatten]] static void run(const Op& op, Warp& warp, void* result) {
      using Stored = decltype(stored(Lambda{}(Operands{}...)));
      [](Stored* out, const Operands*... in) {
#pragma omp simd
        for (int lane = 0; lane < kLanes; ++lane) out[lane] = stored(Lambda{}(in[lane]...));
      }(static_cast<Stored*>(result), warp.row<Operands>(op.slots[1 + kIndex])...);
    }
    template <std::size_t... kIndex>
    static constexpr Handler handler(std::index_sequence<kIndex...> /*indices*/) {
      return &run<kIndex...>;
    }
  };

  template <typename Lambda, typename Result, typename... Operands, typename... Values>
  Value bind(Result (Lambda::* /*signature*/)(Operands...) const, Values... values) {
    require_widths({values...}, {(sizeof(Operands) == 8)...});
    return compute(Lanewise<Lambda, Operands...>::handler(std::index_sequence_for<Operands...>()), sizeof(Result) == 8,
                   {values...});
  }

  static void require_widths(std::initializer_list<Value> values, std::initializer_list<bool> wide);
  void end_block(Flow flow, std::span<const Value> sources, std::vector<U32> next);

  FlowGraph graph_;
  U32 block_ = 0;
  std::size_t op_count_ = 0;
  std::map<std::pair<U64, bool>, Slot> constants_;
  Slot last_computed_ = ~Slot{0};
};

}  // namespace fp4check::ptx::emulator
