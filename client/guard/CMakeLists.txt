cubinet_library(guard PUBLIC cubinet::types PRIVATE cubinet::formats)
cubinet_embed(cubinet_guard DiffPageFiles page)
