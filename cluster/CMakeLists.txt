find_package(Boost 1.74 REQUIRED)
find_package(tsl-robin-map REQUIRED)

troupe_library(troupe_cluster LINKS troupe_config troupe_types Boost::headers tsl::robin_map)
