find_package(CLI11 REQUIRED)

troupe_library(troupe_bench LINKS troupe_trace troupe_transport CLI11::CLI11)

# These run once, and optimizing CLI11 and the JSON writer takes most of their compile time.
set_source_files_properties(options.cpp report.cpp PROPERTIES COMPILE_OPTIONS -O1)
