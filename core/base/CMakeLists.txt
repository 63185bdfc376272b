if(NOT CUBINET_CLIENT)
  # The runtime does without these, and they need a newer glibc than it may.
  set(too_new memory_budget.cc subprocess.cc unix_socket.cc)
endif()
cubinet_library(base EXCEPT ${too_new} PUBLIC deps::absl PRIVATE deps::utfcpp deps::zstd)
