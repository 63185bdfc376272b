cubinet_library(base PUBLIC deps::absl PRIVATE deps::utfcpp deps::zstd)
