#include "ptx/syntax/types.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "ptx/syntax/unsupported.hpp"

namespace fp4check::ptx {
namespace {

using enum TypeKind;

constexpr std::array kTypes = std::to_array<Type>({
    {"b32", kBits, 32},
    {"u32", kUnsigned, 32},
    {"s32", kSigned, 32},
    {"b64", kBits, 64},
    {"u64", kUnsigned, 64},
    {"s64", kSigned, 64},
    {"b16", kBits, 16},
    {"u16", kUnsigned, 16},
    {"s16", kSigned, 16},
    {"b8", kBits, 8},
    {"u8", kUnsigned, 8},
    {"s8", kSigned, 8},
    {"u4", kUnsigned, 4},
    {"s4", kSigned, 4},
    {"u2", kUnsigned, 2},
    {"s2", kSigned, 2},
    {"b128", kBits, 128},
    {"u16x2", kUnsigned, 32, 2},
    {"s16x2", kSigned, 32, 2},
    {"pred", kPredicate, 32},
    {"f32", kFloat, 32, 1, kF32},
    {"f32x2", kFloat, 64, 2, kF32},
    {"f64", kFloat, 64, 1, {11, 52}},
    {"tf32", kFloat, 32, 1, {8, 10}},
    {"f16", kFloat, 16, 1, kF16},
    {"f16x2", kFloat, 32, 2, kF16},
    {"bf16", kFloat, 16, 1, kBf16},
    {"bf16x2", kFloat, 32, 2, kBf16},
    {"e4m3", kFloat, 8, 1, {4, 3, Specials::kNanOnly}},
    {"e5m2", kFloat, 8, 1, {5, 2}},
    {"e2m3", kFloat, 6, 1, {2, 3, Specials::kNone}},
    {"e3m2", kFloat, 6, 1, {3, 2, Specials::kNone}},
    {"e2m1", kFloat, 4, 1, {2, 1, Specials::kNone}},
    {"ue4m3", kFloat, 8, 1, {4, 3, Specials::kNanOnly}},
    {"ue8m0", kFloat, 8, 1, {8, 0, Specials::kNanOnly}},
    {"e4m3x2", kFloat, 16, 2, {4, 3, Specials::kNanOnly}},
    {"e5m2x2", kFloat, 16, 2, {5, 2}},
    {"e2m3x2", kFloat, 16, 2, {2, 3, Specials::kNone}},
    {"e3m2x2", kFloat, 16, 2, {3, 2, Specials::kNone}},
    {"e2m1x2", kFloat, 8, 2, {2, 1, Specials::kNone}},
    {"ue8m0x2", kFloat, 16, 2, {8, 0, Specials::kNanOnly}},
});

}  // namespace

const Type* find_type(std::string_view name) {
  const auto* type = std::ranges::find(kTypes, name, &Type::name);
  return type == kTypes.end() ? nullptr : type;
}

const Type& type_named(std::string_view name) {
  const Type* type = find_type(name);
  if (type == nullptr) throw Unsupported("the type ." + std::string(name));
  return *type;
}

}  // namespace fp4check::ptx
