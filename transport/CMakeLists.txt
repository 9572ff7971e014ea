find_package(Boost 1.74 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibArchive REQUIRED)
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
# Only its headers: the library is loaded at the first transfer.
pkg_check_modules(ucx REQUIRED ucx>=1.13)

troupe_library(troupe_transport LINKS
  troupe_config troupe_types troupe_cluster Threads::Threads spdlog::spdlog Boost::headers
  CURL::libcurl OpenSSL::SSL ZLIB::ZLIB nlohmann_json::nlohmann_json simdjson::simdjson
  LibArchive::LibArchive pugixml::pugixml
  PkgConfig::utf8proc PkgConfig::prometheus SQLite::SQLite3 ${CMAKE_DL_LIBS} troupe_cache)
target_include_directories(troupe_transport SYSTEM PRIVATE ${ucx_INCLUDE_DIRS})
include(embedded/embedded_files.cmake)
