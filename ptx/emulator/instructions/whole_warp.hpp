// What the matrix instructions have in common: all 32 lanes run them together, on lists of registers.
#pragma once

#include <span>
#include <vector>

#include "ptx/emulator/decode/decoding.hpp"

namespace fp4check::ptx::emulator {

// The operations that follow, up to the end of the instruction, have all 32 lanes active. Otherwise that is a fault.
void gather_warp(Decoding& d);

// Repeats the operation, which has one predicate for its result, until that holds.
void poll(Decoding& d, const Op& test);

// The words of a list that must have so many.
std::vector<Value> fragment_at(Decoding& d, std::size_t index, int count);
// Emits an operation whose results go to the list that is the first operand.
void emit_fragment(Decoding& d, const Op& op, int count, std::span<const Value> sources);
// Copies words to that list.
void assign_fragment(Decoding& d, std::span<const Value> words);

// So many sums of that type, each in a word. Those of fp16 are pairs in their list, and floats here.
std::vector<Value> sums_at(Decoding& d, std::size_t index, const Type& type, int count);
void assign_sums(Decoding& d, std::span<const Value> sums, const Type& type);

}  // namespace fp4check::ptx::emulator
