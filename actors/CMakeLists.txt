find_library(CAF_CORE caf_core REQUIRED)
find_library(CAF_IO caf_io REQUIRED)

troupe_library(troupe_actors LINKS troupe_engine troupe_cluster troupe_transport ${CAF_CORE} ${CAF_IO})
