find_library(CAF_CORE caf_core REQUIRED)
find_library(CAF_IO caf_io REQUIRED)

troupe_library(troupe_actors LINKS
  troupe_cuda_executor troupe_engine troupe_cluster troupe_transport ${CAF_CORE} ${CAF_IO})
set_source_files_properties(ingress/jobs/open_inference_routes.cpp
  PROPERTIES COMPILE_DEFINITIONS TROUPE_VERSION="${PROJECT_VERSION}")

# Parsing CAF is half of the time that an actor takes to compile.
target_precompile_headers(troupe_actors PRIVATE framework/caf.hpp <spdlog/spdlog.h>)
if(CCACHE)
  # Without these, ccache passes over whatever uses a precompiled header.
  set_target_properties(troupe_actors PROPERTIES CXX_COMPILER_LAUNCHER
    "env;CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime;${CCACHE}")
  target_compile_options(troupe_actors PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()
