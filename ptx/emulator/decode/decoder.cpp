// Walks a kernel's scopes, gives its variables their places and inlines its calls.
#include "ptx/emulator/decode/decoder.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <unordered_map>

#include "ptx/emulator/decode/decoding.hpp"
#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/table.hpp"
#include "ptx/emulator/machine/cluster.hpp"

namespace fp4check::ptx::emulator {
namespace {

constexpr U64 kMaxParameterBytes = 32764, kMaxFrameBytes = 512 << 10;
constexpr U64 kSharedGap = 128;  // Between variables, so that an index out of range is seen.

const Variable kReserved{.name = "%reserved_smem_offset_1", .space = Space::kShared};

constexpr U64 round_up(U64 value, U64 step) { return (value + step - 1) / step * step; }

// Its message names the instruction already, so the inlined calls around that do not add their own names.
class NamedUnsupported : public Unsupported {
  using Unsupported::Unsupported;
};

class Decoder final : public Surroundings {
 public:
  Decoder(const Syntax& syntax, const VariableAddresses& addresses) : syntax_(syntax), addresses_(addresses) {}

  Kernel decode(const Function& entry) && {
    kernel_.name = entry.name;
    kernel_.sources = &syntax_.sources;
    kernel_.max_threads = std::min<U64>(entry.max_threads, 1024);
    kernel_.required_threads = entry.required_threads;
    kernel_.required_cluster = entry.required_cluster;
    kernel_.has_pairs = syntax_.has_pairs;
    Names names(code_);
    names.open();
    for (const Variable& parameter : entry.parameters) {
      const U64 offset = round_up(kernel_.parameter_bytes, parameter.alignment);
      if (offset + parameter.size > kMaxParameterBytes) throw Unsupported("more than 32,764 bytes of parameters");
      kernel_.parameters.push_back({static_cast<U32>(offset), static_cast<U32>(parameter.size)});
      kernel_.parameter_bytes = static_cast<U32>(offset + parameter.size);
      names.bind(parameter.name, variable_at(parameter, Space::kParam, kParamWindow + offset));
    }
    try {
      inline_body(entry, names);
    } catch (const Unsupported& error) {
      kernel_.unsupported = error.what();  // A library may hold kernels that it never launches here.
      return std::move(kernel_);
    }
    code_.exit();
    kernel_.dynamic_shared_at = static_cast<U32>(round_up(shared_end_, kStaticSharedAt));
    code_.graph().registers[dynamic_shared_.slot].constant = own_shared() + kernel_.dynamic_shared_at;
    order_blocks(code_.graph());
    mark_load_uses(code_.graph(), kernel_);
    lay_out(code_.graph(), kernel_);
    return std::move(kernel_);
  }

  const Binding* find(std::string_view name) override {
    if (const Binding* own = calls_.back().names->find(name)) return own;
    if (const auto known = module_names_.find(name); known != module_names_.end()) return &known->second;
    const auto variable = std::ranges::find(syntax_.variables, name, &Variable::name);
    if (variable != syntax_.variables.end()) return &(module_names_[name] = placed(*variable));
    if (name == kReserved.name) return &(module_names_[name] = placed_in_reserve());
    if (name.starts_with('%')) return nullptr;
    throw Unsupported("the name " + std::string(name) + ", which is no register, variable or label");
  }

  U32 return_block() const override { return calls_.back().return_block; }

  bool call(std::string_view name, const std::vector<Operand>& results,
            const std::vector<Operand>& arguments) override {
    const auto callee = std::ranges::find_if(
        syntax_.functions, [&](const Function& function) { return function.name == name && function.has_body; });
    if (callee == syntax_.functions.end()) return false;
    if (std::ranges::count(calls_, &*callee, &Call::function) > 0 || calls_.size() > 32) throw Unsupported("recursion");
    if (results.size() != callee->results.size() || arguments.size() != callee->parameters.size()) {
      throw Unsupported("the wrong number of arguments");
    }
    Names names(code_);
    names.open();
    for (std::size_t i = 0; i < results.size(); ++i) pass(names, callee->results[i], results[i]);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Variable& formal = callee->parameters[i];
      if (const Binding* own = pass(names, formal, arguments[i]))
        code_.assign(own->value, code_.source(arguments[i], *formal.type));
    }
    inline_body(*callee, names);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Variable& formal = callee->results[i];
      if (formal.space == Space::kRegister) code_.result(results[i], names.find(formal.name)->value, *formal.type);
    }
    return true;
  }

 private:
  struct Call {
    const Function* function = nullptr;
    Names* names = nullptr;
    U32 return_block = 0;
  };

  // A parameter in memory is an alias of the caller's variable. One in a register gets a new register, which is
  // returned.
  const Binding* pass(Names& callee, const Variable& formal, const Operand& actual) {
    if (formal.space != Space::kRegister) {
      callee.bind(formal.name, code_.binding(actual, Binding::Kind::kVariable));
      return nullptr;
    }
    if (formal.range > 0) throw Unsupported("a range of parameters");
    callee.declare_register(formal);
    return callee.find(formal.name);
  }

  U32 own_shared() const { return kernel_.has_pairs ? kOwnInAPair : 0; }

  Binding variable_at(const Variable& variable, Space space, U64 address) {
    if (space == Space::kShared) address += own_shared();
    return {Binding::Kind::kVariable, &variable, code_.constant(address, space != Space::kShared), space};
  }

  // ptxas packs a function's variables in their order, so each is only as well aligned as that leaves it.
  U64 add_shared(const Variable& variable) {
    const U64 packed = round_up(kernel_.static_shared_bytes, variable.alignment);
    if (packed + variable.size > kMaxSharedBytes) throw Unsupported("more static shared memory than any GPU has");
    const bool is_global = std::ranges::count(syntax_.variables, variable.name, &Variable::name) > 0;
    const U64 offset =
        round_up(shared_end_, std::max(variable.alignment, kSharedGap)) + (is_global ? 0 : packed % kSharedGap);
    kernel_.static_shared_bytes = static_cast<U32>(packed + variable.size);
    kernel_.shared.push_back({variable_name(variable.name), static_cast<U32>(offset), static_cast<U32>(variable.size)});
    shared_end_ = offset + variable.size + kSharedGap;
    return offset;
  }

  Binding placed_in_shared(const Variable& variable) {
    if (variable.is_extern) return {Binding::Kind::kVariable, &variable, dynamic_shared_, Space::kShared};
    if (!shared_offsets_.contains(&variable)) shared_offsets_[&variable] = add_shared(variable);
    return variable_at(variable, Space::kShared, shared_offsets_[&variable]);
  }

  // Cooperative groups keep what their tiles of several warps need there.
  Binding placed_in_reserve() {
    constexpr U32 kOffset = kStaticSharedAt / 4;
    kernel_.shared.insert(kernel_.shared.begin(), {"reserved shared memory", kOffset, kStaticSharedAt / 2});
    return variable_at(kReserved, Space::kShared, kOffset);
  }

  Binding placed(const Variable& variable) {
    if (variable.space == Space::kShared) return placed_in_shared(variable);
    if (variable.space == Space::kLocal || variable.space == Space::kParam) {
      const U64 offset = round_up(frame_end_, variable.alignment);
      frame_end_ = offset + variable.size;
      if (frame_end_ > kMaxFrameBytes) throw Unsupported("more than 512 KB of local memory");
      kernel_.frame_bytes = std::max(kernel_.frame_bytes, static_cast<U32>(frame_end_));
      return variable_at(variable, Space::kLocal, kLocalWindow + offset);
    }
    const auto address = addresses_.find(variable.name);
    if (address == addresses_.end())
      throw Unsupported("the variable " + std::string(variable.name) + ", which is defined elsewhere");
    return variable_at(variable, variable.space, address->second);
  }

  void inline_body(const Function& function, Names& names) {
    if (!function.unsupported.empty()) throw Unsupported(function.unsupported);
    calls_.push_back({&function, &names, code_.new_block()});
    walk(function.body, names);
    code_.jump(return_block());
    code_.continue_in(return_block());
    calls_.pop_back();
  }

  void walk(const Scope& scope, Names& names) {
    const U64 outer_frame_end = frame_end_;
    names.open();
    for (const Variable& variable : scope.variables) {
      if (variable.space == Space::kRegister) {
        names.declare_register(variable);
      } else {
        names.bind(variable.name, placed(variable));
      }
    }
    for (const Statement& statement : scope.statements) {
      if (statement.kind == Statement::Kind::kLabel) {
        names.bind(statement.label, {.kind = Binding::Kind::kLabel, .block = code_.new_block()});
      } else if (statement.kind == Statement::Kind::kTargets) {
        names.bind(statement.label, {.kind = Binding::Kind::kTargets, .targets = &statement.instruction.operands});
      }
    }
    for (const Statement& statement : scope.statements) {
      if (statement.kind == Statement::Kind::kScope) walk(statement.scope, names);
      if (statement.kind == Statement::Kind::kInstruction) translate(statement.instruction);
      if (statement.kind != Statement::Kind::kLabel) continue;
      const U32 block = names.find(statement.label)->block;
      code_.jump(block);
      code_.continue_in(block);
    }
    names.close();
    frame_end_ = outer_frame_end;
  }

  void translate(const Instruction& instruction) {
    const auto named = [&] {
      return fmt::format("the instruction {} at {}", instruction.spelling, syntax_.sources.describe(instruction.place));
    };
    const TableRow*& row = rows_[instruction.spelling];
    if (row == nullptr) row = find_row(instruction);
    if (row == nullptr) throw NamedUnsupported(named());
    code_.place = instruction.place;
    try {
      if (!instruction.guard) return code_.decode(instruction, row->decode);
      const U32 guarded = code_.new_block();
      const U32 after = code_.new_block();
      code_.branch(code_.source(*instruction.guard, type_named("pred")), guarded, after);
      code_.continue_in(guarded);
      code_.decode(instruction, row->decode);
      code_.jump(after);
      code_.continue_in(after);
    } catch (const NamedUnsupported&) {
      throw;
    } catch (const Unsupported& error) {
      throw NamedUnsupported(fmt::format("{}, with {}", named(), error.what()));
    }
  }

  const Syntax& syntax_;
  const VariableAddresses& addresses_;
  Kernel kernel_;
  Decoding code_{*this, kernel_};
  const Value dynamic_shared_ = code_.fresh(false);  // A constant, known once all static variables are.
  std::vector<Call> calls_;
  std::unordered_map<std::string_view, Binding> module_names_;
  std::unordered_map<const Variable*, U64> shared_offsets_;
  std::unordered_map<std::string_view, const TableRow*> rows_;
  U64 shared_end_ = kStaticSharedAt, frame_end_ = 0;
};

}  // namespace

Kernel decode_kernel(const Syntax& syntax, const Function& entry, const VariableAddresses& addresses) {
  return Decoder(syntax, addresses).decode(entry);
}

std::string variable_name(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find("_$_")));  // So nvcc marks the parts of an array that it has split.
  const std::unique_ptr<char, decltype(&std::free)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
  if (plain) name = plain.get();
  const std::size_t colons = name.rfind("::");
  return colons == name.npos ? name : name.substr(colons + 2);
}

}  // namespace fp4check::ptx::emulator
