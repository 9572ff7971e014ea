pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
# Only their headers: a worker of a media pool loads the libraries.
pkg_check_modules(media REQUIRED vips>=8.12 libavformat libavcodec libavutil libswscale)
find_package(simdjson REQUIRED)
find_package(yaml-cpp REQUIRED)

add_subdirectory(types)
add_subdirectory(cache)
add_subdirectory(cpu/kernels)
include(grammar/xgrammar.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/engine/(types/|cache/|cuda/|cpu/kernels/(isa/|packing))")

# ONNX Runtime is loaded when a model needs it, so building takes only its header. The glob has
# CMake run again when that appears.
file(GLOB onnxruntime_installed CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/onnxruntime/*.specs)
find_path(onnxruntime_headers onnxruntime_c_api.h NO_CACHE
  HINTS ${PROJECT_BINARY_DIR}/onnxruntime/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT onnxruntime_headers)
  list(FILTER sources EXCLUDE REGEX "/engine/onnx/runtime/")
  set_source_files_properties(onnx/no_runtime.cpp PROPERTIES
    COMPILE_DEFINITIONS TROUPE_WITHOUT_ONNXRUNTIME)
else()
  file(GLOB onnxruntime_callers onnx/runtime/*.cpp)
  set_source_files_properties(${onnxruntime_callers} PROPERTIES
    COMPILE_OPTIONS "-isystem;${onnxruntime_headers}")
endif()

list(TRANSFORM media_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE media_headers)
list(FILTER media_headers EXCLUDE REGEX "^-isystem/usr/include(/[^/]*-linux-gnu)?$")
set_source_files_properties(media/image_file.cpp media/video_file.cpp PROPERTIES
  COMPILE_OPTIONS "${media_headers}")
set_source_files_properties(media/resample.cpp PROPERTIES COMPILE_OPTIONS -O3)

add_library(troupe_engine STATIC ${sources})
target_link_libraries(troupe_engine PUBLIC
  troupe_config troupe_types troupe_cpu_kernels Threads::Threads spdlog::spdlog
  nlohmann_json::nlohmann_json simdjson::simdjson yaml-cpp
  PkgConfig::pcre2 PkgConfig::utf8proc PkgConfig::xxhash troupe_cache xgrammar ${CMAKE_DL_LIBS})

# A program links troupe_cuda_executor, and then troupe_cuda_device or an emulation of it.
if(CUDAToolkit_FOUND)
  add_subdirectory(cuda)
else()
  add_library(troupe_cuda_executor STATIC cuda/absent/no_toolkit.cpp)
  target_link_libraries(troupe_cuda_executor PUBLIC troupe_engine)
  add_library(troupe_cuda_device INTERFACE)
endif()
