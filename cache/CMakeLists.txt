cubinet_library(cache
  SOURCES backup.cc blob_file.cc bucket.cc cache.cc data_folder.cc database.cc folder_objects.cc
          pins.cc s3_credentials.cc s3_objects.cc s3_text.cc store.cc store_upkeep.cc vault.cc
  PUBLIC cubinet::types
  PRIVATE CURL::libcurl PkgConfig::rocksdb deps::sodium spdlog::spdlog)
