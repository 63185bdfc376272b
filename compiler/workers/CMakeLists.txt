cubinet_proto(worker_messages ROOT ${PROJECT_SOURCE_DIR} FILES compiler/workers/worker.proto)
cubinet_library(workers PUBLIC cubinet::job cubinet::sandbox PRIVATE cubinet::worker_messages)
