cmake_minimum_required(VERSION 3.25)
project(troupe VERSION 0.1.0 LANGUAGES CXX)

option(TROUPE_TESTS "Build the tests" ON)
set(TROUPE_SANITIZE "" CACHE STRING "address or thread, with Clang; see tools/sanitize")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Where tools/run puts the libstdc++ that ONNX Runtime needs, if the system's is older.
set(CMAKE_BUILD_RPATH $ORIGIN/onnxruntime/newer)

# Exactness needs every rounding to be the one that the source spells out, so the compiler may not
# fuse a multiply with an add.
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers -ffp-contract=off)
if(CMAKE_UNITY_BUILD)
  # GCC takes each joined source for a header, where a member of a private type would be a fault.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
if(TROUPE_SANITIZE)
  include(test/sanitizers/sanitizers.cmake)
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CUDAToolkit 12 QUIET)

# troupe_library(NAME [LINKS target...]): a static library of every source file under the current
# folder.
function(troupe_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINKS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  if(sources)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${arg_LINKS})
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${arg_LINKS})
  endif()
endfunction()

# troupe_join_folders(DIRECTORY): with CMAKE_UNITY_BUILD, compiles the sources of each folder as one
# unit, which parses and instantiates library templates once for all of them. A source with compile
# options of its own stays apart.
function(troupe_join_folders directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} DIRECTORY ${directory} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    troupe_join_folders(${child})
  endforeach()
endfunction()

add_subdirectory(config)
add_subdirectory(engine)
add_subdirectory(cluster)
add_subdirectory(transport)
add_subdirectory(actors)
add_subdirectory(tools/trace)
add_subdirectory(tools)

if(TROUPE_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()

if(TROUPE_SANITIZE STREQUAL "address")
  # The fuzzer is guided by what it reaches in the libraries that hold our parsers.
  foreach(library troupe_config troupe_types troupe_engine troupe_transport)
    target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()

troupe_join_folders(${PROJECT_SOURCE_DIR})
# Actors share a precompiled header instead, so that an edit recompiles one file.
set_target_properties(troupe_actors PROPERTIES UNITY_BUILD OFF)
