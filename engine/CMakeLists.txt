pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_package(simdjson REQUIRED)
find_package(yaml-cpp REQUIRED)

add_subdirectory(types)
add_subdirectory(cpu/kernels)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/engine/(types/|cpu/kernels/(isa/|packing))")
add_library(troupe_engine STATIC ${sources})
target_link_libraries(troupe_engine PUBLIC
  troupe_config troupe_types troupe_cpu_kernels Threads::Threads spdlog::spdlog
  nlohmann_json::nlohmann_json simdjson::simdjson yaml-cpp
  PkgConfig::pcre2 PkgConfig::utf8proc PkgConfig::xxhash)
