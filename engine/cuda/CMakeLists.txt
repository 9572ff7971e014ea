# The core takes nothing but the toolkit and a few files of the engine, so that tools/gpu-check can
# build it on a bare machine. It is included once CUDAToolkit has been found.

set(TROUPE_CUDA_ARCHITECTURES "80;89;90;100;120" CACHE STRING
  "The GPUs to compile kernels for; the last one's PTX serves all later ones")

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)

execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code
  OUTPUT_VARIABLE known_architectures COMMAND_ERROR_IS_FATAL ANY)
set(latest compute_80)
foreach(architecture IN LISTS TROUPE_CUDA_ARCHITECTURES)
  if(architecture GREATER_EQUAL 80 AND known_architectures MATCHES "sm_${architecture}\n")
    list(APPEND targets --generate-code=arch=compute_${architecture},code=sm_${architecture})
    set(latest compute_${architecture})
  else()
    message(WARNING "CUDA ${CUDAToolkit_VERSION} cannot compile our kernels for sm_${architecture}")
  endif()
endforeach()
list(APPEND targets --generate-code=arch=${latest},code=${latest})

# nvcc is called directly, since CMake 3.25.1 knows no C++20 for it.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
foreach(kernel IN LISTS kernels)
  cmake_path(GET kernel STEM name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -O2 --expt-relaxed-constexpr ${targets}
      --compiler-bindir=${CMAKE_CXX_COMPILER} --compiler-options=-fPIC
      --ptxas-options=--warn-on-spills -I${root} -MD -MF ${object}.d -c ${kernel} -o ${object}
    DEPENDS ${kernel}
    DEPFILE ${object}.d
    COMMENT "Compiling the CUDA kernels of ${name}.cu"
    VERBATIM)
  list(APPEND objects ${object})
endforeach()

# All that calls the runtime by its names, and so can be linked to another in tests.
file(GLOB sources CONFIGURE_DEPENDS driver/*.cpp forward/*.cpp weights/*.cpp)
list(FILTER sources EXCLUDE REGEX "/blas_library.cpp$")
add_library(troupe_cuda_host STATIC ${sources})
target_include_directories(troupe_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

# The static runtime loads the driver by itself, so a machine without one runs the same program.
add_library(troupe_cuda_device OBJECT driver/blas_library.cpp nccl/nccl_library.cpp)
target_compile_definitions(troupe_cuda_device PRIVATE
  TROUPE_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
add_library(troupe_cuda_kernels STATIC ${objects})
set_target_properties(troupe_cuda_kernels PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(troupe_cuda_device PUBLIC
  troupe_cuda_host troupe_cuda_kernels CUDA::cudart_static ${CMAKE_DL_LIBS})

if(TARGET troupe_engine)
  add_library(troupe_cuda_executor STATIC
    cuda_executor.cpp self_check.cpp nccl/communicator.cpp pool/gpu_blocks.cpp)
  target_link_libraries(troupe_cuda_executor PUBLIC troupe_cuda_host troupe_engine)
  target_link_libraries(troupe_cuda_host PUBLIC troupe_engine)
endif()
