# Writes the definition of build_name() to OUTPUT.
execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=12
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit "unknown commit")
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "tools/cli/build_name.hpp"

std::string_view troupe::tools::build_name() {
  return "troupe @VERSION@ (@commit@, @BUILD_TYPE@)";
}
]] @ONLY)
