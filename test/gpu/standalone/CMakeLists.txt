# What tools/gpu-check builds: the CUDA engine's core and its checks, from the toolkit alone.
cmake_minimum_required(VERSION 3.22)
project(gpu_check LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Threads REQUIRED)
find_package(CUDAToolkit 12 REQUIRED)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
include_directories(${root})
add_compile_options(-O2 -ffp-contract=off)
add_subdirectory(${root}/engine/cuda cuda)

file(GLOB checks CONFIGURE_DEPENDS ../checks/*.cpp)
set(borrowed
  engine/cpu/system/thread_pool.cpp
  engine/model/random_checkpoint.cpp
  engine/sampling/sampler.cpp
  engine/sampling/tile_kernels.cpp
  engine/types/invariant.cpp
  test/engine/model/support/plain_forward.cpp)
list(TRANSFORM borrowed PREPEND ${root}/)
add_executable(gpu_check main.cpp ${checks} ${borrowed})
target_link_libraries(gpu_check PRIVATE troupe_cuda_device Threads::Threads)
