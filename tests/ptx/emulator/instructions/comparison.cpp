// Judges the results of forms.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <stdexcept>
#include <thread>

#include "tests/ptx/emulator/instructions/record.hpp"

namespace fp4check::testing {
namespace {

// `objection` is given a tuple's index and sources, and says what the results should have been if they are wrong.
std::string list_differences(const Form& form, const Bytes& output, std::string_view origin,
                             const std::function<std::string(std::size_t, const Tuple&)>& objection) {
  const Record in(form.sources), out(form.results);
  const std::vector<Tuple> operands = operands_of(form);
  std::size_t count = 0;
  std::string examples;
  for (std::size_t k = 0; k < form.tuples; ++k) {
    const std::string wanted = objection(k, operands[k]);
    if (wanted.empty() || ++count > 3) continue;
    examples += fmt::format("\n  tuple {}, operands{}: {}{}, {}", k, in.hex(operands[k]), origin,
                            out.hex(out.read(output, k)), wanted);
  }
  return count == 0 ? "" : fmt::format("{} of {} tuples differ{}", count, form.tuples, examples);
}

std::string compare_bits(const Form& form, const Bytes& emulated, const Bytes& expected, std::string_view origin) {
  const Bytes left = canonical(form, emulated), right = canonical(form, expected);
  if (left == right) return {};
  const Record out(form.results);
  const std::string differences = list_differences(form, emulated, "emulator", [&](std::size_t k, const Tuple&) {
    return out.read(left, k) == out.read(right, k) ? "" : std::string(origin) + out.hex(out.read(expected, k));
  });
  return differences.empty() ? "the padding between results differs" : differences;
}

bool is_close(const Approximation& bound, const Type& type, bool flushes, double actual, double exact) {
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual);
  if (actual == exact || std::isinf(exact)) return actual == exact && std::signbit(actual) == std::signbit(exact);
  const double smallest_normal = type.decode(bit(type.fraction));
  const double ulp = std::ldexp(1.0, std::ilogb(std::max(std::abs(exact), smallest_normal)) - type.fraction);
  // No relative bound can hold among the subnormals, so one step of theirs is always allowed.
  const double allowed = std::max({bound.ulps * ulp, bound.relative * std::abs(exact), bound.absolute, type.decode(1)});
  if (std::isinf(actual)) {
    return std::signbit(actual) == std::signbit(exact) && std::abs(exact) + allowed > type.decode(type.infinity() - 1);
  }
  if (flushes && std::abs(actual) < smallest_normal) return actual == 0 && std::abs(exact) - allowed < smallest_normal;
  return std::abs(actual - exact) <= allowed;
}

}  // namespace

// Which payload a NaN keeps through f64 arithmetic depends on the order in which ptxas puts the operands.
Bytes canonical(const Form& form, Bytes output) {
  if (output.size() != output_bytes(form)) throw std::runtime_error("the output has the wrong size");
  const auto is_f64 = [](const Type& type) { return type.kind == Kind::kFloat && type.bits == 64; };
  if (std::ranges::none_of(form.sources, is_f64) && std::ranges::none_of(form.results, is_f64)) return output;
  const Record record(form.results);
  std::vector<Tuple> tuples(form.tuples);
  for (std::size_t k = 0; k < form.tuples; ++k) {
    tuples[k] = record.read(output, k);
    for (std::size_t i = 0; i < form.results.size(); ++i) {
      const Type& type = form.results[i];
      if (type.kind == Kind::kFloat && (tuples[k][i] & ~type.sign()) > type.infinity()) tuples[k][i] = type.sign() - 1;
    }
  }
  output.clear();
  record.append(output, tuples);
  return output;
}

std::string compare_with_hardware(const Form& form, const Bytes& emulated, const Bytes& hardware) {
  if (!form.approximation) return compare_bits(form, emulated, hardware, "hardware");
  // The hardware's result may be measured from ours too: an H100's tanh.approx.bf16 passes its own bound by 2^-25.
  const std::string ours = compare_with_maths(form, emulated, "emulator");
  const std::string theirs = compare_with_maths(form, hardware, "hardware", emulated);
  return ours.empty() || theirs.empty() ? ours + theirs : ours + "\n" + theirs;
}

std::string compare_with_definition(const Form& form, const Bytes& emulated) {
  const std::vector<Tuple> operands = operands_of(form);
  std::vector<Tuple> results(form.tuples);
  for (std::size_t k = 0; k < form.tuples; ++k) {
    results[k] = form.definition(form, operands[k], std::span(operands).subspan(k / 32 * 32, 32));
  }
  Bytes expected;
  Record(form.results).append(expected, results);
  return compare_bits(form, emulated, expected, "definition");
}

std::string compare_with_maths(const Form& form, const Bytes& output, std::string_view origin, const Bytes& rounded) {
  if (output.size() != output_bytes(form)) return "the output has the wrong size";
  const Record out(form.results);
  const Type& type = form.results[0];
  const bool flushes = form.has(".ftz");
  const auto operand = [&](uint64_t code) {
    return type.decode(flushes && (code & type.infinity()) == 0 ? code & type.sign() : code);
  };
  return list_differences(form, output, origin, [&](std::size_t k, const Tuple& sources) -> std::string {
    for (int lane = 0; lane < type.lanes; ++lane) {
      const double actual = type.decode(type.lane(out.read(output, k)[0], lane));
      const double exact =
          form.approximation->exact(operand(type.lane(sources[0], lane)), operand(type.lane(sources[1], lane)));
      const auto is_near = [&](double value) { return is_close(*form.approximation, type, flushes, actual, value); };
      if (!is_near(exact) && (rounded.empty() || !is_near(type.decode(type.lane(out.read(rounded, k)[0], lane))))) {
        return fmt::format("lane {} is {:a} and should be near {:a}", lane, actual, exact);
      }
    }
    return {};
  });
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> workers(std::clamp(std::thread::hardware_concurrency(), 1U, 16U));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (std::size_t i = next++; i < count; i = next++) task(i);
    });
  }
}

std::vector<std::string> check_each(std::span<const Form> forms, const std::function<std::string(const Form&)>& check) {
  std::vector<std::string> complaints(forms.size());
  in_parallel(forms.size(), [&](std::size_t i) {
    try {
      complaints[i] = check(forms[i]);
    } catch (const std::exception& error) {
      complaints[i] = fmt::format("did not run: {}", error.what());
    }
    if (!complaints[i].empty()) complaints[i] = forms[i].name + ": " + complaints[i];
  });
  std::erase(complaints, "");
  return complaints;
}

}  // namespace fp4check::testing
