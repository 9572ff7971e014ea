# Puts the Python files under transport/ into the library, so that the binary needs none beside it.
file(GLOB_RECURSE scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
set(cases "")
foreach(script IN LISTS scripts)
  file(READ ${script} text)
  string(APPEND cases "  if (path == \"${script}\") {\n    return R\"python(${text})python\";\n  }\n")
endforeach()
file(CONFIGURE OUTPUT embedded_scripts.cpp @ONLY CONTENT [[
#include "transport/python/embedded_scripts.hpp"

#include <cstdlib>

std::string_view troupe::transport::embedded_script(std::string_view path) {
@cases@  std::abort();
}
]])
target_sources(troupe_transport PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_scripts.cpp)
