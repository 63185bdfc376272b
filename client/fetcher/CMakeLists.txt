cubinet_library(fetcher PUBLIC cubinet::manifest cubinet::mirror)
