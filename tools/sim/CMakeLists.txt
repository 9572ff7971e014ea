find_package(CLI11 REQUIRED)

troupe_library(troupe_sim LINKS troupe_actors troupe_trace CLI11::CLI11)

# These run once, and optimizing CLI11 and the JSON library takes most of their compile time.
set_source_files_properties(fleet/calibration_file.cpp route/options.cpp route/report.cpp
  scale/scale_command.cpp PROPERTIES COMPILE_OPTIONS -O1)
