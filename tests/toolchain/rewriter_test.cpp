// The parts that need no compiler: architecture flags, compilers' output and the rewriting of PTX text.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "base/errors.hpp"
#include "base/words.hpp"
#include "harness/build/architecture_flags.hpp"
#include "harness/build/compiler_errors.hpp"
#include "ptx/lowering/lowering.hpp"
#include "ptx/syntax/syntax.hpp"
#include "ptx/syntax/unsupported.hpp"

namespace fp4check {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

std::string front_end(std::string_view flags, int device) {
  return choose_front_end(parse_architecture_flags(split_words(flags, " ")).requests, device).name();
}

TEST(ArchitectureFlags, EverySpellingOfBlackwellIsReadAndRemoved) {
  for (const std::string flags : {
           "-arch=sm_100a",
           "-arch sm_100a",
           "--gpu-architecture=compute_100a",
           "--gpu-architecture sm_100a",
           "-arch=compute_100a -code=sm_100a",
           "--gpu-code sm_100a,compute_100a -arch compute_100a",
           "-gencode=arch=compute_100a,code=sm_100a",
           "-gencode arch=compute_100a,code=[sm_100a,compute_100a]",
           R"(--generate-code=arch=compute_100a,code=\"sm_100a,compute_100a\")",
           "--generate-code code=lto_100a,arch=compute_100a -dlto",
           "-Xptxas --gpu-name=sm_100a",
           "-Xptxas=-arch,sm_100a",
           "-Xptxas --gpu-name -Xptxas sm_100a",
           "-gencode=arch=compute_90a,code=sm_90a --ptxas-options=--gpu-name=sm_100a",
           "-gencode=arch=compute_120a,code=sm_120a -arch=sm_100 -gencode=arch=compute_100a,code=sm_100a",
           "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_100a,code=sm_100a",
       }) {
    EXPECT_EQ(front_end(flags, 90), "100a") << flags;
    EXPECT_THAT(parse_architecture_flags(split_words("-O3 " + flags + " a.cu", " ")).other_words,
                ElementsAre("-O3", "a.cu"))
        << flags;
  }
}

TEST(ArchitectureFlags, WhatCoversTheDeviceWins) {
  EXPECT_EQ(front_end("-gencode=arch=compute_100a,code=sm_100a -gencode=arch=compute_90,code=sm_90", 90), "90");
  EXPECT_EQ(front_end("-gencode=arch=compute_80,code=compute_80 -arch=sm_100f", 90), "80");
  EXPECT_EQ(front_end("-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90", 86), "80");
  EXPECT_EQ(front_end("-gencode=arch=compute_100f,code=sm_100f -arch=sm_120a", 103), "100f");
  EXPECT_EQ(front_end("-arch=sm_100f", 90), "100f");
  for (const char* flags :
       {"", "-arch=native", "-arch all", "-arch=all-major", "-gencode=arch=compute_75,code=sm_75"}) {
    EXPECT_EQ(front_end(flags, 90), "90a") << flags;
    EXPECT_EQ(front_end(flags, 89), "89") << flags;
  }
}

TEST(ArchitectureFlags, OtherOptionsSurviveAndBadValuesAreNamed) {
  EXPECT_THAT(
      parse_architecture_flags({"-Xptxas", "-v,--gpu-name=sm_100a,-dlcm=ca", "-Xcompiler", "-arch"}).other_words,
      ElementsAre("-Xcompiler", "-arch", "-Xptxas=-v,-dlcm=ca"));
  EXPECT_THAT([] { front_end("-arch=sm_10.0", 90); }, ThrowsMessage<CannotCheck>(HasSubstr("sm_10.0")));
  EXPECT_THAT([] { front_end("-gencode code=sm_90", 90); }, ThrowsMessage<CannotCheck>(HasSubstr("one arch")));
}

TEST(ArchitectureFlags, AnOptionWithoutItsValueIsNamed) {
  for (const std::string option : {"-arch", "--gpu-code", "-gencode", "-Xptxas", "-Xcompiler"}) {
    EXPECT_THAT([&] { front_end("-Xptxas=-v " + option, 90); },
                ThrowsMessage<CannotCheck>(HasSubstr(option + " needs a value")));
  }
  EXPECT_THAT([] { front_end("-Xptxas=-v,--gpu-name k.cu", 90); },
              ThrowsMessage<CannotCheck>(HasSubstr("--gpu-name needs a value")));
}

TEST(CompilerOutput, TheFirstErrorIsFoundAmongWarningsAndEchoes) {
  EXPECT_EQ(first_error("[1/2] c++ -DX=' error: '\nFAILED: a.o\na.cu(1): warning #177-D: unused\n  f(\" error: \");\n"
                        "a.cu(2): error: expected a \";\"\na.cu(3): error: later\n"),
            "a.cu(2): error: expected a \";\"");
  EXPECT_EQ(first_error("ptxas info    : 0 bytes\nptxas error   : too much shared data\nptxas fatal   : stop"),
            "ptxas error   : too much shared data");
  EXPECT_EQ(first_error("ld: cannot find -lx\ncollect2: error: ld returned 1"), "ld: cannot find -lx");
  EXPECT_EQ(first_error("something\nelse\n"), "else");
}

TEST(LowerPtx, RetargetsTheDirectiveAndNoName) {
  const std::string entry = "\n.entry prism_7() {}";
  EXPECT_EQ(ptx::lower_ptx(".target compute_100a" + entry, 90).text, ".target sm_90a" + entry);
  EXPECT_EQ(ptx::lower_ptx(".target debug ,\n sm_100f" + entry, 80).text, ".target debug ,\n sm_80" + entry);
  for (const std::string start : {"", ".target", ".target debug", ".targets sm_100"}) {
    EXPECT_EQ(ptx::lower_ptx(start + entry, 90).text, start + entry);
  }
}

TEST(LowerPtx, LeavesCommentsStringsAndOlderInstructionsAlone) {
  const std::string ptx = R"(.target sm_90a
.file 1 "tcgen05.mma; // \" add.f32x2 a, b, c;"
// tcgen05.alloc x;
/* fma.rn.f32x2 a, b, c, d;
*/ .reg .b32 max, tcgen05; max.f32 max, a, b; ld.global.v4.b32 {a, b, c, d}, [p]; ld.global.v2.b64 {a, b}, [p];
cvt.rn.f16x2.e4m3x2 a, b; cvt.f32.f16 a, b; redux.sync.max.s32 a, b, -1; atom.add.f32 a, [p], b;)";
  const ptx::LoweredPtx result = ptx::lower_ptx(ptx, 90);
  EXPECT_EQ(result.text, ptx);
  EXPECT_THAT(result.lowered, ElementsAre());
}

TEST(LowerPtx, FindsInstructionsHoweverTheyAreWritten) {
  const std::string ptx =
      ".target sm_100a, debug\n.loc 1 2 3\n{L1:@ ! p cvt /* ; */ .f16x2.e2m1x2.rn\n a, // ;\n b;}"
      "ld.global.v4.u64{a,b,c,d},[p+-32];add.f32x2 a,b,c;add.f32x2 a,b,c;\nret;";
  const ptx::LoweredPtx result = ptx::lower_ptx(ptx, 90);
  EXPECT_THAT(result.lowered, ElementsAre("add.f32x2", "cvt.f16x2.e2m1x2.rn", "ld.global.v4.u64"));
  EXPECT_THAT(result.text, testing::StartsWith(".target sm_90a, debug\n.loc 1 2 3\n{L1:{ @p bra "));
  EXPECT_THAT(result.text, Not(testing::ContainsRegex("e2m1|f32x2|v4")));
  EXPECT_EQ(std::ranges::count(result.text, '\n'), std::ranges::count(ptx, '\n'));
}

TEST(LowerPtx, TakesWhatTheEmulatorsParserRefuses) {
  const std::string before = R"(.version 8.8
.target sm_90a
.address_size 32
.global .texref t;
.entry k() .explicitcluster .reqnctapercluster 2 {
  proto: .callprototype _ (.param .b32 _);
  mov.u32 %r1, (1 < 2) ? 7 % 4 : !0;
  ld.global.u32 %r1, [p].unified; )";
  const std::string after = "\r\n}\n.section .debug_info { .b32 .debug_abbrev }";
  const std::string copy = " [a + (1 == 1) * 16], [b, {0x10U}], [d];";
  const std::string ptx = before + "cp.async.bulk.tensor.1d.cta_group::1" + copy + after;
  EXPECT_THROW(static_cast<void>(ptx::parse(ptx)), ptx::Unsupported);
  EXPECT_EQ(ptx::lower_ptx(ptx, 90).text, before + "{ cp.async.bulk.tensor.1d" + copy + " }" + after);
}

TEST(LowerPtx, RewritesOnlyWhatTheDeviceLacks) {
  const std::string ptx = "cvt.rn.f16x2.e4m3x2 a, b; cvt.rn.f16x2.e2m1x2 a, b; redux.sync.max.f32 a, b, -1;";
  EXPECT_EQ(ptx::lower_ptx(ptx, 80).lowered.size(), 3);
  EXPECT_THAT(ptx::lower_ptx(ptx, 89).lowered, ElementsAre("cvt.rn.f16x2.e2m1x2", "redux.sync.max.f32"));
  EXPECT_EQ(ptx::lower_ptx(ptx, 100).text, ptx);
  EXPECT_THAT(ptx::lower_ptx(ptx, 120).lowered, ElementsAre("redux.sync.max.f32"));
  EXPECT_EQ(ptx::lower_ptx("cp.async.bulk.tensor.1d.cta_group::1 [a], [b, {c}], [d];", 90).text,
            "{ cp.async.bulk.tensor.1d [a], [b, {c}], [d]; }");
}

TEST(LowerPtx, NamesWhatCannotBeLowered) {
  for (const std::string name : {"tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32",
                                 "mma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.f32.e2m1.e2m1.f32.ue4m3",
                                 "ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64", "cvt.rs.satfinite.e2m1x4.f32",
                                 "cvt.rn.scaled::n2::ue8m0.bf16x2.e2m1x2", "ld.global.v8.b32"}) {
    EXPECT_THAT([&] { static_cast<void>(ptx::lower_ptx(name + " a, b;", 90)); },
                ThrowsMessage<CannotCheck>(HasSubstr("cannot lower " + name + " for sm_90")));
  }
}

TEST(LowerPtx, KeepsLineNumbersOrRefusesOnDamagedText) {
  const std::string sound =
      ".target sm_100a\n@!p ld.global.v8.b32 {a,_,c,d,e,f,g,h}, [p+32], q; /* x */ st.v4.b64 [p], {a,_,c,d};\n"
      "cvt.rn.satfinite.e2m1x2.f32 a, b, c; \"s\" cvt.rz.ue8m0x2.bf16x2 a, b; fma.rn.f32.f16 a, b, c, d; // y\n"
      "st.bulk.shared::cta [%p], 8, 0; redux.sync.min.f32 a, b, c; max.f32 a, b, c, d; mul.f32x2 a, b, c;";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string ptx = sound;
    for (int edit = 0; edit < 4; ++edit) {
      const char byte = random() % 4 == 0 ? static_cast<char>(random()) : sound[random() % sound.size()];
      const std::size_t at = random() % ptx.size();
      ptx.replace(at, random() % 6, 1, byte);
    }
    if (round % 2 == 0) ptx.resize(random() % ptx.size());
    try {
      ASSERT_EQ(std::ranges::count(ptx::lower_ptx(ptx, 80).text, '\n'), std::ranges::count(ptx, '\n')) << ptx;
    } catch (const CannotCheck&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(0), testing::Lt(5000)));
}

}  // namespace
}  // namespace fp4check
