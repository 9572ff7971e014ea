find_package(Boost 1.74 REQUIRED)

troupe_library(troupe_cluster LINKS troupe_config troupe_types Boost::headers)
