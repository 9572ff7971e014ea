# Puts the Python files and the web page under transport/ into the library, so that the binary needs
# none beside it.
file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  *.py *.html *.css *.js *.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
set(cases "")
foreach(path IN LISTS files)
  file(READ ${path} text)
  string(APPEND cases "  if (path == \"${path}\") {\n    return R\"file(${text})file\";\n  }\n")
endforeach()
file(CONFIGURE OUTPUT embedded_files.cpp @ONLY CONTENT [[
#include "transport/embedded/embedded_files.hpp"

std::optional<std::string_view> troupe::transport::embedded_file(std::string_view path) {
@cases@  return std::nullopt;
}
]])
target_sources(troupe_transport PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
