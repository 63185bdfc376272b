#include <cubinet/client.h>
#include <cubinet/fetcher.h>

#include <iostream>

int main(int, char** argv) {
  const auto result = cubinet::Client().Compile({.sources = {argv[1]}, .targets = "sm_80"});
  if (!result.artifact.ok()) return std::cerr << result.artifact.status(), 1;
  std::cout << result.artifact->digest.Hex();
  return cubinet::ToBundle(result).ok() && cubinet::CreateFetcher({}).ok() ? 0 : 1;
}
