include(${CMAKE_CURRENT_LIST_DIR}/cubinet-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/add_bundle.cmake)
