add_subdirectory(hermetic)
cubinet_program(cubinet-worker-nvidia LINK cubinet::hermetic cubinet::workers)
