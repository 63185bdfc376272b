cubinet_library(export PUBLIC cubinet::bundle PRIVATE cubinet::formats)
cubinet_embed(cubinet_export TvmFfiFiles tvm_ffi)
cubinet_embed(cubinet_export RuntimeHeaders ../runtime/include)
