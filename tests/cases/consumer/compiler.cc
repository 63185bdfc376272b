#include <cubinet/compiler.h>

#include <fstream>
#include <iostream>

int main(int, char** argv) {
  std::ifstream file(argv[1]);
  const std::string source(std::istreambuf_iterator<char>(file), {});
  const auto result =
      cubinet::Compiler().Compile({.sources = {cubinet::File::FromContent("saxpy.cu", source)},
                                   .targets = *cubinet::TargetList::Parse("sm_80")});
  if (!result.artifact.ok()) return std::cerr << result.artifact.status(), 1;
  std::cout << result.artifact->digest.Hex();
}
