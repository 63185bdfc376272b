#include <rapidcheck.h>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/inventory/fingerprint.h"
#include "client/inventory/private_names.h"
#include "core/base/files.h"
#include "cubinet/compiler.h"
#include "tests/fuzz/fuzz_inventory.h"
#include "tests/support/test_support.h"

namespace cubinet {
namespace {

TEST(WithoutBuildIds, GivesWhatEveryBuildShares) {
  const std::string long_name(90, 'x');
  const std::vector<std::array<std::string, 3>> cases = {
      {"_ZN36_GLOBAL__N__5f0bd9ce_4_p_cu__Z3dblPd4anonEv", "_ZN12_GLOBAL__N_14anonEv", "p_cu"},
      // The namespace before it ends in a digit.
      {"_ZN2v136_GLOBAL__N__5f0bd9ce_4_p_cu_0badf00d1kEv", "_ZN2v112_GLOBAL__N_11kEv", "p_cu"},
      {"_ZN123_GLOBAL__N__5f0bd9ce_90_" + long_name + "_0badf00d1kEv", "_ZN12_GLOBAL__N_11kEv",
       long_name},
      {"_Z3lamIZN34_INTERNAL_5f0bd9ce_4_p_cu__Z3dblPd1hEPiEUlvE_EvT_",
       "_Z3lamIZN9_INTERNAL1hEPiEUlvE_EvT_", "p_cu"},
      {"__nv_static_25__5f0bd9ce_4_p_cu__Z3dblPd__Z4statPi", "_Z4statPi", "p_cu"},
      {"my_INTERNAL_kernel", "my_INTERNAL_kernel", ""},
      {"_Z18my_INTERNAL_kernelv", "_Z18my_INTERNAL_kernelv", ""},
  };
  for (const auto& [symbol, expected, source] : cases) {
    const StableSymbol stable = WithoutBuildIds(symbol);
    EXPECT_EQ(stable.symbol, expected);
    EXPECT_EQ(stable.source, source);
  }
}

constexpr const char* kPtx = R"(
.version 8.0
.target sm_80
.const .align 4 .b8 table[4] = {1, 2, 3, 4};
.global .u32 unused = 5;
.func helper() { .reg .b32 %r<2>; mov.u32 %r1, 11; ret; }
.visible .entry k(.param .u64 k_param_0) .maxntid 32 {
  .reg .b32 %r<4>; .reg .b64 %rd<2>;
  ld.param.u64 %rd1, [k_param_0];
  ld.const.u8 %r1, [table];
  mov.u32 %r2, %tid.x;
$L__BB1_1:
  sub.s32 %r3, %r1, %r2;
  call helper;
  st.global.u32 [%rd1], %r3;
  bra $L__BB1_1;
})";

Fingerprint PrintWith(const std::string& from, const std::string& to) {
  const std::string ptx = absl::StrReplaceAll(kPtx, {{from, to}});
  EXPECT_TRUE(from == to || ptx != kPtx) << from;
  return Unwrap(FingerprintsOf(Format::kPtx, ptx)).kernels.at("k");
}

TEST(Fingerprint, OfPtxFollowsWhatTheKernelDoes) {
  using Edits = std::map<std::string, std::string>;
  const Fingerprint original = PrintWith("k", "k");
  for (const auto& [from, to] : Edits{{"%rd", "%address"},
                                      {"BB1_1", "BB7_2"},
                                      {"global.u32", "global.b32"},
                                      {"k_param_0", "out"},
                                      {"helper", "assistant"},
                                      {"unused = 5", "unused = 6"},
                                      {"call", ".loc 1 2 3\n /* now */ call"}}) {
    EXPECT_EQ(PrintWith(from, to), original) << to;
  }
  for (const auto& [from, to] : Edits{{"3, 4}", "3, 5}"},
                                      {"%r1, 11", "%r1, 12"},
                                      {"%r1, %r2", "%r2, %r1"},
                                      {"const.u8", "const.s8"},
                                      {"%tid.x", "%ctaid.x"},
                                      {"maxntid 32", "maxntid 64"}}) {
    EXPECT_NE(PrintWith(from, to), original) << to;
  }
}

std::string InLibrary(const std::string& member) {
  return absl::StrFormat("!<arch>\n%-16s%-12d%-6d%-6d%-8d%-10d`\n%s", "k.o/", 0, 0, 0, 644,
                         member.size(), member);
}

TEST(Inventory, GivesAnAnswerOrAnErrorForDamagedFiles) {
  Compiler compiler;
  const auto compile = [&](Format emit, const char* targets, bool relocatable) {
    const std::string source = Unwrap(ReadFile(CasePath("private_names.cu")));
    return Unwrap(compiler
                      .Compile({.sources = {File::FromContent("k.cu", source)},
                                .targets = Unwrap(TargetList::Parse(targets)),
                                .emit = emit,
                                .options = {.relocatable = relocatable}})
                      .artifact)
        .content;
  };
  const std::string fatbin = compile(Format::kFatbin, "90+PTX", false);
  for (const std::string& sound :
       {compile(Format::kCubin, "80", true), fatbin + fatbin, InLibrary("MZ" + fatbin)}) {
    EXPECT_TRUE(rc::check([&] {
      std::string bytes = sound;
      const auto place = rc::gen::resize(100, rc::gen::inRange<size_t>(0, bytes.size()));
      for (int i = *rc::gen::inRange(1, 30); i > 0; --i)
        bytes[*place] = *rc::gen::arbitrary<char>();
      RC_ASSERT(InventoryAnswersSanely(bytes));
      RC_ASSERT(InventoryAnswersSanely(sound.substr(0, *place)));
    }));
  }
}

}  // namespace
}  // namespace cubinet
