#include "ptx/emulator/instructions/system_calls.hpp"

#include <fmt/printf.h>

#include <cstdio>
#include <cstring>
#include <string>

#include "ptx/emulator/machine/access.hpp"

namespace fp4check::ptx::emulator {
namespace {

// One lane's view of memory. The operation's result is a row of scratch, through which addresses are checked.
class Reader {
 public:
  Reader(const Op& op, Warp& warp, int lane) : op_(op), warp_(warp), lane_(lane) {}

  template <typename Number>
  Number at(U64 address) const {
    Number number{};
    std::memcpy(&number, bytes_at(address, sizeof number, Use::kRead), sizeof number);
    return number;
  }

  U8* bytes_at(U64 address, U32 size, Use use) const {
    warp_.row<U64>(op_.slots[0])[lane_] = address;
    return locate(op_, warp_, kLaneBits[lane_], {Space::kGeneric, op_.slots[0], 0, size, size, use}).at[lane_];
  }

  U64 source(int index) const { return warp_.row<U64>(op_.slots[1 + index])[lane_]; }

  std::string text_at(U64 address) const {
    std::string text;
    while (const char c = at<char>(address++)) text += c;
    return text;
  }

  // Arguments lie one after the other, each aligned to its size.
  template <typename Number>
  Number next(U64& address) const {
    address = (address + sizeof(Number) - 1) / sizeof(Number) * sizeof(Number) + sizeof(Number);
    return at<Number>(address - sizeof(Number));
  }

 private:
  const Op& op_;
  Warp& warp_;
  int lane_;
};

std::string formatted(const Reader& reader, const std::string& conversion, U64& arguments) {
  const char letter = conversion.back();
  if (letter == '%') return "%";
  if (letter == 's') return fmt::sprintf(conversion, reader.text_at(reader.next<U64>(arguments)));
  if (letter == 'p') return fmt::sprintf("%#x", reader.next<U64>(arguments));
  if (std::strchr("aAeEfFgG", letter) != nullptr) return fmt::sprintf(conversion, reader.next<double>(arguments));
  if (conversion.find_first_of("lzjt") != conversion.npos) return fmt::sprintf(conversion, reader.next<S64>(arguments));
  return fmt::sprintf(conversion, reader.next<S32>(arguments));
}

void print(const Op& op, Warp& warp, void* /*result*/) {
  for_each_lane(warp.active, [&](int lane) {
    const Reader reader(op, warp, lane);
    const std::string format = reader.text_at(reader.at<U64>(reader.source(0)));
    U64 arguments = reader.at<U64>(reader.source(1));
    std::string text;
    S32 count = 0;
    for (std::size_t at = 0; at < format.size(); ++at) {
      const std::size_t end = format[at] == '%' ? format.find_first_of("%cdiouxXpaAeEfFgGs", at + 1) : format.npos;
      if (end == format.npos) {
        text += format[at];
        continue;
      }
      const std::string conversion = format.substr(at, end + 1 - at);
      try {
        text += formatted(reader, conversion, arguments);
      } catch (const fmt::format_error&) {
        text += conversion;
      }
      count += format[end] == '%' ? 0 : 1;
      at = end;
    }
    std::fputs(text.c_str(), stdout);
    std::memcpy(reader.bytes_at(reader.source(2), sizeof count, Use::kWrite), &count, sizeof count);
  });
}

void fail_assertion(const Op& op, Warp& warp, void* /*result*/) {
  const Reader reader(op, warp, first_of(warp.active));
  warp.fail(op, first_of(warp.active), FaultKind::kTrap,
            "the assertion " + reader.text_at(reader.at<U64>(reader.source(0))) + " fails");
}

}  // namespace

bool call_system(Decoding& d, std::string_view name, const std::vector<Operand>& results,
                 const std::vector<Operand>& arguments) {
  const auto address_of = [&](const Operand& parameter) {
    return d.widened(d.binding(parameter, Binding::Kind::kVariable).value, false);
  };
  const Value scratch = d.fresh(true);
  if (name == "vprintf" && arguments.size() == 2 && results.size() == 1) {
    d.emit({.run = print}, {&scratch, 1},
           std::array{address_of(arguments[0]), address_of(arguments[1]), address_of(results[0])});
  } else if (name == "__assertfail" && !arguments.empty()) {
    d.emit({.run = fail_assertion}, {&scratch, 1}, std::array{address_of(arguments[0])});
  } else {
    return false;
  }
  return true;
}

}  // namespace fp4check::ptx::emulator
