cubinet_library(toolchain
  PUBLIC cubinet::request
  PRIVATE cubinet::formats deps::toml nlohmann_json::nlohmann_json)
cubinet_embed(cubinet_toolchain ShippedLocks ${PROJECT_SOURCE_DIR}/deploy/toolchains)
cubinet_embed(cubinet_toolchain ToolchainScripts scripts)
cubinet_embed(cubinet_toolchain ShippedCompilerLocks ${PROJECT_SOURCE_DIR}/deploy/host-compilers)
