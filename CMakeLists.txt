cmake_minimum_required(VERSION 3.25)
project(troupe VERSION 0.1.0 LANGUAGES CXX)

option(TROUPE_TESTS "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Exactness needs every rounding to be the one that the source spells out, so the compiler may not
# fuse a multiply with an add.
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers -ffp-contract=off)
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
