cubinet_library(cuda PUBLIC cubinet::stages PRIVATE cubinet::formats)
cubinet_embed(cubinet_cuda NameLists names)
