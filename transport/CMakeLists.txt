find_package(Boost 1.74 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

troupe_library(troupe_transport LINKS
  troupe_config troupe_types troupe_cluster Threads::Threads spdlog::spdlog Boost::headers
  CURL::libcurl OpenSSL::SSL ZLIB::ZLIB nlohmann_json::nlohmann_json simdjson::simdjson
  PkgConfig::utf8proc SQLite::SQLite3)
