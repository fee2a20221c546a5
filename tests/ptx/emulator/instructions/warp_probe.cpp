#include "tests/ptx/emulator/instructions/warp_probe.hpp"

#include <fmt/core.h>

#include <cstring>

#include "tests/ptx/emulator/probe.hpp"

namespace fp4check::testing {

std::string warp_module(std::string_view body) {
  std::string ptx = R"(.version 8.8
.target sm_120a
.address_size 64
.file 1 "k.cu"
.entry probe(.param .u64 in, .param .u64 out) {
.reg .b32 %t, %own, %r<16>;
.reg .b64 %in, %out, %x;
.reg .pred %low, %p;
.shared .align 16 .b8 tile[1024];
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; setp.lt.u32 %low, %t, 16;
mad.wide.u32 %in, %t, 4, %in; mad.wide.u32 %out, %t, 4, %out; mad.lo.u32 %own, %t, 16, tile;
)";
  for (int i = 0; i < 16; ++i) ptx += fmt::format("ld.global.b32 %r{}, [%in+{}];\n", i, 128 * i);
  ptx += with_line_numbers(body);
  for (int i = 0; i < 16; ++i) ptx += fmt::format("st.global.b32 [%out+{}], %r{};\n", 128 * i, i);
  return ptx + "}";
}

WarpRegisters run_on_warp(std::string_view body, const WarpRegisters& registers, int architecture) {
  Probe probe{warp_module(body), 1, 32, std::vector<std::uint8_t>(sizeof registers), sizeof registers, 0, architecture};
  std::memcpy(probe.input.data(), &registers, sizeof registers);
  WarpRegisters results{};
  std::memcpy(&results, emulate(probe).data(), sizeof results);
  return results;
}

std::string fault_on_warp(std::string_view body, unsigned threads) {
  return report_of({warp_module(std::string(body) + " ret;"), 1, threads, std::vector<std::uint8_t>(4096), 4096});
}

}  // namespace fp4check::testing
