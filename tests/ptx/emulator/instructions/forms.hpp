// The catalogue of instruction forms, and the means to run a form and judge its results.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/ptx/emulator/probe.hpp"

namespace fp4check::testing {

using Bytes = std::vector<std::uint8_t>;
using Tuple = std::array<std::uint64_t, 4>;  // The bits of one thread's sources, or of its results.

inline constexpr unsigned kThreadsPerBlock = 128;

// Spelled as in PTX, with any number of lanes (f16x4). Two more kinds only choose operands: r32 and r64 are uniformly
// random, and n32 is a bit count that may pass the width of any type.
struct Type {
  enum class Kind { kInteger, kFloat, kPredicate, kRandom, kCount };
  Kind kind = Kind::kInteger;
  int bits = 8;      // Of one lane.
  int fraction = 0;  // Bits, of a float.
  int lanes = 1;

  [[nodiscard]] static Type named(std::string_view name);
  [[nodiscard]] std::size_t bytes() const { return bits * lanes / 8; }
  [[nodiscard]] int bias() const { return (1 << (bits - fraction - 2)) - 1; }
  [[nodiscard]] std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - bits); }
  [[nodiscard]] std::uint64_t sign() const { return std::uint64_t{1} << (bits - 1); }
  [[nodiscard]] std::uint64_t infinity() const { return sign() - (std::uint64_t{1} << fraction); }
  [[nodiscard]] std::uint64_t lane(std::uint64_t packed, int index) const { return packed >> (index * bits) & mask(); }
  [[nodiscard]] double decode(std::uint64_t code) const;
};

// A result may be off by the largest of the three errors.
struct Approximation {
  double (*exact)(double, double) = nullptr;
  double ulps = 0, relative = 0, absolute = 0;
};

struct Form {
  using Restriction = std::function<void(const Form&, Tuple&)>;

  std::string name, body;
  std::string declarations;  // At module scope.
  std::vector<Type> results, sources;
  std::size_t tuples = 4096;
  bool on_sm90 = true;
  bool single_instruction = false;  // If so, it cannot fault and may share a module.
  Restriction restriction;          // Moves operands into the domain where the result is defined.
  std::optional<Approximation> approximation;
  // For forms that sm_90 lacks: the results of a thread, from its own sources and those of its warp.
  std::function<Tuple(const Form&, const Tuple&, std::span<const Tuple>)> definition;

  [[nodiscard]] bool has(std::string_view part) const { return name.find(part) != std::string::npos; }
};

class Table {
 public:
  // Adds a form for each choice from the <a,b> groups of `pattern`, which is an opcode and, after a space, a label.
  //
  // `signature` is "results = sources". There T is the opcode's last type, D the one before it, and W is T widened.
  //
  // `body` defaults to the opcode on all results and sources. It reads %s0 to %s3 and writes %d0 to %d3; a result that
  // it does not name is what it leaves in memory. It also has %t (thread), %i (tuple), %from and %to (the global
  // addresses of the thread's sources and results), and the scratch registers %p0-3, %h0-7, %r0-7 and %x0-3.
  //
  // In both, $op is the opcode, $bits the size of T, and $1 to $9 are the choices.
  Table& add(std::string_view pattern, std::string_view signature, std::string_view body = {});

  // Each of these applies to the forms of the last add().
  Table& tuples(std::size_t count);
  Table& restrict_to(const Form::Restriction& restriction);
  Table& within(const Approximation& approximation);
  Table& declare(std::string_view declarations);
  Table& blackwell(const decltype(Form::definition)& definition);

  [[nodiscard]] const std::vector<Form>& forms() const { return forms_; }

 private:
  std::span<Form> latest() { return std::span(forms_).subspan(latest_); }

  std::vector<Form> forms_;
  std::size_t latest_ = 0;
};

void add_integer_forms(Table& table);
void add_float_forms(Table& table);
void add_memory_forms(Table& table);
[[nodiscard]] const std::vector<Form>& sm90_forms();
[[nodiscard]] const std::vector<Form>& blackwell_forms();  // In blackwell_test.cpp, beside their definitions.

// One module for all of `forms`, of which there may be several if each is a single instruction. The outputs follow one
// another in the same order.
[[nodiscard]] std::string module_of(std::span<const Form> forms);
[[nodiscard]] Probe probe_of(std::span<const Form> forms);
[[nodiscard]] inline Probe probe_of(const Form& form) { return probe_of({&form, 1}); }
[[nodiscard]] std::size_t output_bytes(const Form& form);

// These describe what is wrong, and return nothing if all is well.
[[nodiscard]] std::string compare_with_hardware(const Form& form, const Bytes& emulated, const Bytes& hardware);
[[nodiscard]] std::string compare_with_definition(const Form& form, const Bytes& emulated);
[[nodiscard]] std::string compare_with_maths(const Form& form, const Bytes& output, std::string_view origin,
                                             const Bytes& rounded = {});

// Calls `check` on each form from up to 16 threads. Returns the complaints and exceptions, each under its form's name.
[[nodiscard]] std::vector<std::string> check_each(std::span<const Form> forms,
                                                  const std::function<std::string(const Form&)>& check);
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& task);

// Equal for outputs that compare_with_hardware() accepts as the same.
[[nodiscard]] std::string digest(const Form& form, const Bytes& output);

// Writes h100.tsv and outputs.bin. `outputs` has an entry for each of sm90_forms(), empty if it did not run.
void write_recording(const std::string& directory, std::span<const Bytes> outputs);
[[nodiscard]] std::map<std::string, Bytes> read_outputs(const std::string& path);

}  // namespace fp4check::testing
