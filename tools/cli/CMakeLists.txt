find_package(CLI11 REQUIRED)
pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)

# Runs on every build, and touches its output only when the commit has changed.
set(build_name_source ${CMAKE_CURRENT_BINARY_DIR}/build_name.cpp)
add_custom_target(troupe_build_name
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${build_name_source}
    -DVERSION=${PROJECT_VERSION} -DBUILD_TYPE=$<CONFIG> -P ${CMAKE_CURRENT_SOURCE_DIR}/build_name.cmake
  BYPRODUCTS ${build_name_source}
  COMMENT "Naming the build"
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/allocator.cpp$")
add_library(troupe_main OBJECT ${sources} ${build_name_source})
target_link_libraries(troupe_main PUBLIC
  troupe_actors troupe_bench troupe_certs troupe_doctor troupe_shell troupe_sim CLI11::CLI11)

add_executable(troupe allocator.cpp)
target_link_libraries(troupe PRIVATE troupe_main troupe_cuda_device)
# No call names it, so a linker that drops unneeded libraries must be told to keep it.
# A sanitizer brings an allocator of its own.
if(NOT TROUPE_SANITIZE)
  target_link_libraries(troupe PRIVATE -Wl,--push-state,--no-as-needed PkgConfig::jemalloc -Wl,--pop-state)
endif()

# Flags are read once, and CLI11 at -O2 takes longer to compile than any actor. Not -O0: the linker
# may keep this file's copy of an inline function for the whole program.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O1)
