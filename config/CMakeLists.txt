find_package(OpenSSL REQUIRED)
find_package(tomlplusplus REQUIRED)

troupe_library(troupe_config LINKS fmt::fmt nlohmann_json::nlohmann_json)
target_link_libraries(troupe_config PRIVATE OpenSSL::Crypto tomlplusplus::tomlplusplus)
