find_package(Boost REQUIRED COMPONENTS context)

set(model_support ${PROJECT_SOURCE_DIR}/test/engine/model/support)
file(GLOB checks CONFIGURE_DEPENDS checks/*.cpp)
add_library(gpu_checks STATIC ${checks} ${model_support}/plain_forward.cpp)
target_compile_options(gpu_checks PRIVATE -O1)
target_link_libraries(gpu_checks PUBLIC troupe_cuda_host)

add_executable(gpu_check standalone/main.cpp)
target_link_libraries(gpu_check PRIVATE gpu_checks troupe_cuda_device)
add_test(NAME cuda_on_gpu COMMAND gpu_check checks)
set_tests_properties(cuda_on_gpu PROPERTIES LABELS cuda SKIP_RETURN_CODE 77)

# Kernels read one type as another, as nvcc lets them.
add_library(gpu_sanitizers INTERFACE)
set(sanitizers -fsanitize=address,alignment,bounds,shift,signed-integer-overflow,integer-divide-by-zero)
target_compile_options(gpu_sanitizers INTERFACE
  -O1 -g1 -fno-strict-aliasing ${sanitizers} -fno-sanitize-recover=all)
target_include_directories(gpu_sanitizers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
# The sanitizer's addresses clash with a program's where the kernel randomizes those widely.
target_link_options(gpu_sanitizers INTERFACE ${sanitizers} -no-pie)

# The fibers' own frames never return, so they must leave no marks of the sanitizer on a stack.
add_library(gpu_fibers STATIC emulation/grid.cpp)
target_compile_options(gpu_fibers PRIVATE -O2)
target_include_directories(gpu_fibers SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gpu_fibers PUBLIC Boost::context)

add_library(gpu_emulation OBJECT
  emulation/blas_double.cpp emulation/instructions.cpp emulation/nccl_double.cpp
  emulation/runtime_double.cpp)
target_link_libraries(gpu_emulation PUBLIC gpu_sanitizers gpu_fibers)

# One object for each kernel file, so that a spoiled copy can take the place of one.
file(GLOB emulated_sources CONFIGURE_DEPENDS emulation/kernels/*.cpp)
add_library(emulated_kernels STATIC ${emulated_sources})
target_link_libraries(emulated_kernels PRIVATE gpu_sanitizers)
set_source_files_properties(${emulated_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(emulated_main OBJECT emulation/main.cpp)
target_link_libraries(emulated_main PUBLIC gpu_checks)

add_executable(emulated_check)
target_link_libraries(emulated_check PRIVATE
  emulated_main gpu_emulation troupe_cuda_host emulated_kernels)
add_test(NAME cuda_emulated_kernels COMMAND emulated_check)

file(GLOB executor_tests CONFIGURE_DEPENDS executor/*.cpp)
add_executable(test_gpu_executor ${executor_tests} ${model_support}/fixture.cpp
  ${model_support}/scoring.cpp)
target_compile_definitions(test_gpu_executor PRIVATE
  TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TROUPE_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_gpu_executor PRIVATE
  troupe_test_main gpu_checks troupe_cuda_executor troupe_transport gpu_emulation emulated_kernels)
add_dependencies(test_gpu_executor test_models)
add_test(NAME cuda_emulated_executor COMMAND test_gpu_executor)
add_test(NAME cuda_emulated_hung_abort COMMAND test_gpu_executor "an abort that hangs")
set_tests_properties(cuda_emulated_hung_abort PROPERTIES
  PASS_REGULAR_EXPRESSION "NCCL has not aborted within 10 ms" FAIL_REGULAR_EXPRESSION "outlived")

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/machine)
set_tests_properties(cuda_emulated_kernels cuda_emulated_executor cuda_emulated_hung_abort
  PROPERTIES LABELS cuda-emulated ENVIRONMENT
  "TROUPE_CACHE_DIR=${PROJECT_BINARY_DIR}/cache;TROUPE_EMULATION_DIR=${CMAKE_CURRENT_BINARY_DIR}/machine")

# The whole program on emulated GPUs, for test/e2e/test_gpus.py.
add_executable(troupe_emulated)
target_link_libraries(troupe_emulated PRIVATE troupe_main gpu_emulation emulated_kernels)

include(planted_faults.cmake)
