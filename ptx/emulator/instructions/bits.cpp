#include <fmt/core.h>

#include <algorithm>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/numbers.hpp"

namespace fp4check::ptx::emulator::bits {
namespace {

template <typename T>
constexpr U32 kBits = 8 * sizeof(T);

// Unlike a plain shift, this is defined for a count of the type's width or more.
template <typename T>
[[gnu::always_inline]] inline T low_ones(U32 count) {
  return count >= kBits<T> ? ~T{0} : (T{1} << count) - 1;
}

[[gnu::always_inline]] inline U32 mux(U32 selector, U32 ones, U32 zeros) {
  return (selector & ones) | (~selector & zeros);
}

// From 0 to 32, as .clamp or .wrap says.
Value count_of(Decoding& d, std::size_t index) {
  if (d.has("clamp")) return d.apply([](U32 count) { return std::min(count, 32U); }, d.word_at(index));
  return bit_and(d, d.word_at(index), d.word(31));
}

// For each of prmt's modes, the general selectors that its four cases stand for.
constexpr std::array<U64, 6> kModeSelectors{0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
                                            0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};

void unpack(Decoding& d, std::span<const Operand> parts, const Type& part) {
  const Value whole = d.source(1);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (!parts[i].is_sink()) d.result(parts[i], field_of(d, whole, static_cast<int>(i) * part.bits, part.bits), part);
  }
}

Value packed(Decoding& d, std::span<const Operand> parts, const Type& part) {
  if (parts.size() == 1) return d.source(parts[0], part);
  const std::size_t half = parts.size() / 2;
  const Value low = packed(d, parts.first(half), part);
  return joined(d, low, packed(d, parts.last(half), part), static_cast<int>(half) * part.bits);
}

}  // namespace

void logic(Decoding& d) {
  if (d.opcode() == "not") return d.result(inverted(d, d.source(1)));
  if (d.opcode() == "cnot") return d.result(apply_by_width(d, []<typename T>(T x) { return T{x == 0}; }, d.integer(1)));
  if (d.opcode() == "and") return d.result(bit_and(d, d.source(1), d.source(2)));
  d.result((d.opcode() == "or" ? bit_or : bit_xor)(d, d.source(1), d.source(2)));
}

void lookup(Decoding& d) {
  constexpr auto kLookUp = [](U32 a, U32 b, U32 c, U32 table) {
    const auto entry = [table](int index) { return 0 - (table >> index & 1); };
    const auto by_c = [&](int index) { return mux(c, entry(index + 1), entry(index)); };
    return mux(a, mux(b, by_c(6), by_c(4)), mux(b, by_c(2), by_c(0)));
  };
  const Value value = d.apply(kLookUp, d.source(1), d.source(2), d.source(3), d.source(4));
  if (d.which({"and", "or"}) < 0) return d.result(value);
  const Value holds = combined(d, d.apply([](U32 x) { return x != 0; }, value), d.predicate(5));
  d.result(d.items(0).back(), holds, type_named("pred"));
  d.result(d.items(0).front(), value, d.type());
}

void shift(Decoding& d) {
  constexpr auto kLeft = []<typename T>(T x, U32 count) -> T { return count < kBits<T> ? x << count % kBits<T> : 0; };
  constexpr auto kRight = []<typename T>(T x, U32 count) -> T {
    if constexpr (std::is_signed_v<T>) return x >> std::min(count, kBits<T> - 1);
    return count < kBits<T> ? x >> count % kBits<T> : 0;
  };
  if (d.opcode() == "shl") return d.result(apply_by_width(d, kLeft, d.source(1), d.word_at(2)));
  d.result(apply_by_sign(d, d.type().is_signed(), kRight, d.integer(1), d.word_at(2)));
}

void funnel_shift(Decoding& d) {
  Value count = count_of(d, 3);
  if (d.has("l")) count = d.apply([](U32 left) { return 32 - left; }, count);
  d.result(d.apply([](U32 low, U32 high, U32 right) { return static_cast<U32>((U64{high} << 32 | low) >> right); },
                   d.source(1), d.source(2), count));
}

void permute(Decoding& d) {
  Value selectors = d.source(3);
  if (const int mode = d.which({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}); mode >= 0) {
    selectors = d.apply([](U32 c, U64 cases) { return static_cast<U32>(cases >> c % 4 * 16); }, selectors,
                        d.wide(kModeSelectors[mode]));
  }
  constexpr auto kPermute = [](U32 a, U32 b, U32 nibbles) {
    const auto byte_at = [&](int index) {
      const U32 selector = nibbles >> 4 * index;
      const auto on_top = static_cast<S32>(((selector & 4) != 0 ? b : a) << (~selector & 3) * 8);
      return static_cast<U32>((selector & 8) != 0 ? on_top >> 31 : on_top) >> 24 << 8 * index;
    };
    return byte_at(0) | byte_at(1) | byte_at(2) | byte_at(3);
  };
  d.result(d.apply(kPermute, d.source(1), d.source(2), selectors));
}

void extract(Decoding& d) {
  constexpr auto kExtract = []<typename T>(T x, U32 first, U32 length) -> T {
    using Unsigned = std::make_unsigned_t<T>;
    first = std::min(first & 0xFF, kBits<T>);
    const U32 end = std::min(first + (length & 0xFF), kBits<T>);
    if ((length & 0xFF) == 0) return 0;
    if (first == kBits<T>) return std::is_signed_v<T> ? x >> (kBits<T> - 1) : 0;
    return static_cast<T>(static_cast<Unsigned>(x) << (kBits<T> - end)) >> (kBits<T> - end + first);
  };
  d.result(apply_by_sign(d, d.type().is_signed(), kExtract, d.source(1), d.word_at(2), d.word_at(3)));
}

void insert(Decoding& d) {
  constexpr auto kInsert = []<typename T>(T field, T into, U32 first, U32 length) -> T {
    first &= 0xFF;
    const T mask = low_ones<T>(first + (length & 0xFF)) & ~low_ones<T>(first);
    return (into & ~mask) | (field << first % kBits<T> & mask);
  };
  d.result(apply_by_width(d, kInsert, d.source(1), d.source(2), d.word_at(3), d.word_at(4)));
}

void count(Decoding& d) {
  const Value a = d.source(1);
  constexpr auto kReverse = []<typename T>(T x) {
    T reversed = 0;
    for (U32 i = 0; i < kBits<T>; ++i) reversed = reversed << 1 | (x >> i & 1);
    return reversed;
  };
  constexpr auto kFind = []<typename T>(T x, U32 is_signed, U32 from_top) -> U32 {
    if (is_signed != 0 && x >> (kBits<T> - 1) != 0) x = ~x;
    if (x == 0) return ~0U;
    return from_top != 0 ? std::countl_zero(x) : kBits<T> - 1 - std::countl_zero(x);
  };
  if (d.opcode() == "brev") return d.result(apply_by_width(d, kReverse, a));
  const Type& word = type_named("u32");
  if (d.opcode() == "popc")
    return d.result(apply_by_width(d, []<typename T>(T x) { return std::popcount(x); }, a), word);
  if (d.opcode() == "clz")
    return d.result(apply_by_width(d, []<typename T>(T x) { return std::countl_zero(x); }, a), word);
  d.result(apply_by_width(d, kFind, a, d.word(d.type().is_signed()), d.word(d.has("shiftamt"))), word);
}

void find_nth(Decoding& d) {
  constexpr auto kFind = [](U32 mask, U32 base, S32 offset) -> U32 {
    if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : ~0U;
    for (const S32 step = offset > 0 ? 1 : -1; base < 32; base += step) {
      if ((mask >> base & 1) != 0) offset -= step;
      if (offset == 0) return base;
    }
    return ~0U;
  };
  d.result(d.apply(kFind, d.source(1), d.source(2), d.source(3)));
}

void make_mask(Decoding& d) {
  d.result(d.apply([](U32 first, U32 length) { return low_ones<U32>(first + length) & ~low_ones<U32>(first); },
                   count_of(d, 1), count_of(d, 2)));
}

void extend(Decoding& d) {
  constexpr auto kExtend = [](U32 x, U32 length, U32 is_signed) {
    const U32 mask = low_ones<U32>(length);
    return (x & mask) | (is_signed != 0 && (x & (mask ^ mask >> 1)) != 0 ? ~mask : 0);
  };
  d.result(d.apply(kExtend, d.source(1), count_of(d, 2), d.word(d.type().is_signed())));
}

void move(Decoding& d) {
  if (d.type().bits == 128) return d.result_halves(d.halves(1));
  const std::span<const Operand> results = d.items(0);
  const std::span<const Operand> sources = d.items(1);
  const std::size_t parts = results.size() * sources.size();
  if (parts == 1) return d.result(results[0], d.source(sources[0], d.type()), d.type());
  if ((parts != 2 && parts != 4) || std::min(results.size(), sources.size()) > 1) throw Unsupported("such a vector");
  const Type& part = type_named(fmt::format("b{}", d.type().bits / parts));
  if (results.size() > 1) return unpack(d, results, part);
  d.result(packed(d, sources, part));
}

void move_vector(Decoding& d) {
  const std::span<const Operand> results = d.items(0);
  const std::span<const Operand> sources = d.items(1);
  if (std::ssize(results) != d.vector_size() || sources.size() != results.size())
    throw Unsupported("a vector of the wrong size");
  std::vector<Value> copies;  // A result may also be a later source.
  for (const Operand& source : sources)
    d.assign(copies.emplace_back(d.fresh(d.type().is_wide())), d.source(source, d.type()));
  for (std::size_t i = 0; i < results.size(); ++i) d.result(results[i], copies[i], d.type());
}

}  // namespace fp4check::ptx::emulator::bits
