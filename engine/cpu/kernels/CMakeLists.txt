# Kernels stand on nothing but the engine's types, so that they can be cross-compiled alone.
add_library(troupe_cpu_kernels STATIC packing.cpp isa/portable.cpp)
# Even in a debug build: unoptimized, a helper compiled with one file's flags could be shared with
# the others.
target_compile_options(troupe_cpu_kernels PRIVATE -O2 $<$<BOOL:${TROUPE_SANITIZE}>:-finline-functions>)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(avx2 -mavx2 -mfma)
  set(avx512 ${avx2} -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  set(avx512_bf16 ${avx512} -mavx512bf16)
  set(amx ${avx512_bf16} -mamx-tile -mamx-bf16 -mamx-int8)
  foreach(isa avx2 avx512 avx512_bf16 amx)
    target_sources(troupe_cpu_kernels PRIVATE isa/${isa}.cpp)
    set_source_files_properties(isa/${isa}.cpp PROPERTIES COMPILE_OPTIONS "${${isa}}")
  endforeach()
endif()
