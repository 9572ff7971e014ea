# Each of these builds the emulated checks with one line of a kernel spoiled, and passes only if
# they then fail in the way that is expected.

# plant(NAME KERNEL CHECK RIGHT WRONG COMPLAINT)
function(plant name kernel check right wrong complaint)
  set(file ${PROJECT_SOURCE_DIR}/engine/cuda/kernels/${kernel}.cu)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REPLACE "${right}" "${wrong}" spoiled "${text}")
  if(spoiled STREQUAL text)
    message(FATAL_ERROR "${kernel}.cu no longer has '${right}'; plant ${name} elsewhere")
  endif()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/planted_${name}.cpp)
  file(GENERATE OUTPUT ${source}
    CONTENT "#include \"test/gpu/emulation/device_side.hpp\"\n${spoiled}")
  add_executable(planted_${name} ${source})
  target_link_libraries(planted_${name} PRIVATE
    emulated_main gpu_emulation troupe_cuda_host emulated_kernels)
  add_test(NAME cuda_emulated_finds_${name} COMMAND planted_${name} ${check})
  set_tests_properties(cuda_emulated_finds_${name} PROPERTIES
    LABELS cuda-emulated PASS_REGULAR_EXPRESSION "${complaint}")
endfunction()

plant(missing_barrier attention attention
  "__syncthreads(); // The values are whole" "// The values are whole"
  "an attended value is")
plant(stale_values attention attention
  "values(block, kv_head), written)" "values(block, kv_head), page_keys)"
  "an attended value is -?nan")
plant(overrun rowwise activations
  "column >= work.width" "column > work.width"
  "AddressSanitizer")
plant(swapped_fragments matmul products
  "row.pairs[pair], row.pairs[pair + 1]" "row.pairs[pair + 1], row.pairs[pair]"
  "a product in tiles is")
plant(missing_lanes experts experts
  "total = across_lanes(total" "total = lane >= active ? 0 : across_lanes(total"
  "a lane is missing")
plant(wide_nucleus sampling sampling
  "mass < nucleus_mass" "mass < 2 * nucleus_mass"
  "draws are those of the CPU")
