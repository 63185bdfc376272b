#include "core/formats/parameter_types.h"

#include "tests/support/test_support.h"

namespace cubinet {
namespace {

using testing::ElementsAre;

std::vector<std::string> TypesOf(absl::string_view mangled, size_t count) {
  KernelInfo kernel{.params = std::vector<Parameter>(count)};
  AddParameterTypes(mangled, kernel);
  std::vector<std::string> types;
  types.reserve(count);
  for (const Parameter& parameter : kernel.params) types.push_back(parameter.type);
  return types;
}

TEST(AddParameterTypes, GivesTypesAndKinds) {
  using enum Parameter::Kind;
  KernelInfo kernel{.params = {{0, 8}, {8, 4}, {12, 4}, {16, 2}}};
  AddParameterTypes("_Z1kPKfjf6__half", kernel);
  EXPECT_THAT(kernel.params, ElementsAre(Parameter{0, 8, 0, kPointer, "float const*"},
                                         Parameter{8, 4, 0, kInteger, "unsigned int"},
                                         Parameter{12, 4, 0, kFloat, "float"},
                                         Parameter{16, 2, 0, kBytes, "__half"}));
}

TEST(AddParameterTypes, SubstitutesTemplateParameters) {
  EXPECT_THAT(TypesOf("_Z5scaleIfLi8EEvPT_", 1), ElementsAre("float*"));
  EXPECT_THAT(TypesOf("_Z4packIJPfiEEviDpT_", 3), ElementsAre("int", "float*", "int"));
  EXPECT_THAT(TypesOf("_Z4packIJEEviDpT_f", 2), ElementsAre("int", "float"));
  EXPECT_THAT(TypesOf("_Z1kIrPfKjEvT_T0_", 2), ElementsAre("float*", "unsigned int"));
}

TEST(AddParameterTypes, KeepsTypesWithCommasWhole) {
  EXPECT_THAT(TypesOf("_Z1kPFviiE4PairIifEPA3_f", 3),
              ElementsAre("void (*)(int, int)", "Pair<int, float>", "float (*) [3]"));
  EXPECT_THAT(TypesOf("_Z3lamIZ1hvEUlifE_EvT_Pf", 2),
              ElementsAre("h()::{lambda(int, float)#1}", "float*"));
  for (const std::string operation : {"lt", "gt", "le", "ge", "ls", "rs"}) {
    EXPECT_EQ(TypesOf("_Z1kILi3EEv2IfIX" + operation + "T_Li2EEiEPf", 2)[1], "float*") << operation;
  }
}

TEST(AddParameterTypes, ReadsPrivateKernelsOfRelocatableCode) {
  EXPECT_THAT(TypesOf("__nv_static_19__acdff26c_4_t_cu_pa__Z1kPf", 1), ElementsAre("float*"));
}

TEST(AddParameterTypes, LeavesTypesUnknownWhereTheNameDoesNotFit) {
  for (const char* name : {"plain", "plain(int)", "_Z1kv", "_Z1kii", "_Z1", "__nv_static_99_x"}) {
    EXPECT_THAT(TypesOf(name, 1), ElementsAre("")) << name;
  }
}

}  // namespace
}  // namespace cubinet
