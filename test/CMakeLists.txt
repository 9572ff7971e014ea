find_package(Catch2 2 REQUIRED)
add_library(troupe_test_main ALIAS Catch2::Catch2WithMain)

# Tiny random checkpoints. The script needs numpy, which tools/test puts in the build's own Python.
set(test_models ${PROJECT_BINARY_DIR}/test-models)
file(GLOB tiny_model_scripts CONFIGURE_DEPENDS reference/tiny_*.py)
add_custom_command(OUTPUT ${test_models}/written
  COMMAND ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${PROJECT_BINARY_DIR}/venv/bin
    python3 ${CMAKE_CURRENT_SOURCE_DIR}/reference/tiny_models.py ${test_models}
  COMMAND ${CMAKE_COMMAND} -E touch ${test_models}/written
  DEPENDS ${tiny_model_scripts}
  COMMENT "Writing the tiny random checkpoints"
  VERBATIM)
add_custom_target(test_models ALL DEPENDS ${test_models}/written)

# troupe_test(FOLDER target...): one Catch2 program, test_<folder>, of every file under FOLDER.
function(troupe_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  string(REPLACE "/" "_" name test_${folder})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE troupe_test_main ${ARGN})
  target_compile_definitions(${name} PRIVATE
    TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TROUPE_BUILD_DIR="${PROJECT_BINARY_DIR}")
  add_dependencies(${name} test_models)
  add_test(NAME ${name} COMMAND ${name})
  # Keeps packed weights out of the user's cache.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TROUPE_CACHE_DIR=${PROJECT_BINARY_DIR}/cache)
endfunction()

# Test bodies run once, so optimizing them costs more time than it saves.
add_compile_options(-O0)

troupe_test(config troupe_config)
troupe_test(engine/types troupe_types)
troupe_test(engine/cache troupe_cache)
troupe_test(engine/text troupe_engine)
troupe_test(engine/encoder troupe_engine)
troupe_test(engine/completion troupe_engine)
troupe_test(engine/guard troupe_engine)
troupe_test(engine/model troupe_engine)
troupe_test(engine/cpu troupe_engine)
troupe_test(engine/machine troupe_engine)
troupe_test(engine/sampling troupe_engine)
troupe_test(engine/batching troupe_engine)
troupe_test(engine/llm troupe_engine)
troupe_test(engine/ranks troupe_engine troupe_transport)
target_sources(test_engine_ranks PRIVATE
  engine/model/support/fixture.cpp engine/model/support/scoring.cpp)
troupe_test(engine/predict troupe_engine)
troupe_test(engine/onnx troupe_engine)
troupe_test(engine/mlflow troupe_engine)
troupe_test(cluster troupe_cluster)
troupe_test(transport/http troupe_transport)
troupe_test(transport/protocols troupe_transport)
troupe_test(transport/export troupe_transport)
troupe_test(transport/sources troupe_transport)
troupe_test(transport/store troupe_transport)
troupe_test(transport/secrets troupe_transport)
troupe_test(transport/wire troupe_transport)
troupe_test(transport/process troupe_transport)
troupe_test(transport/python troupe_transport)
troupe_test(transport/isolation troupe_transport troupe_engine)
troupe_test(transport/outside troupe_transport)
troupe_test(transport/telemetry troupe_transport)
troupe_test(transport/peer troupe_transport)
troupe_test(transport/kv troupe_transport)
troupe_test(actors troupe_actors troupe_cuda_device)
# Its seeded runs repeat their bodies a thousand times.
target_compile_options(test_actors PRIVATE -O1)
troupe_test(tools/bench troupe_bench)
troupe_test(tools/sim troupe_sim)
troupe_test(tools/trace troupe_trace)

file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/targets/*.cpp)
add_library(fuzz_targets STATIC ${fuzz_sources})
target_compile_definitions(fuzz_targets PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(fuzz_targets PUBLIC troupe_engine troupe_transport)
troupe_test(fuzz/mutations fuzz_targets)
# Compiled in every build, so that it is linted; only libFuzzer has its `main`.
add_library(fuzzer_entry OBJECT fuzz/fuzzer_main.cpp)
target_link_libraries(fuzzer_entry PUBLIC fuzz_targets)
if(TROUPE_SANITIZE STREQUAL "address")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzzer_entry -fsanitize=fuzzer)
endif()

add_library(nvml_double MODULE gpu/driver/nvml_double.cpp)
set_target_properties(nvml_double PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulated-driver)

if(CUDAToolkit_FOUND)
  add_subdirectory(gpu)
else()
  message(WARNING "There is no CUDA toolkit, so the CUDA engine is neither built nor tested")
endif()

add_executable(resolve_model support/resolve_model_main.cpp)
target_link_libraries(resolve_model PRIVATE troupe_actors troupe_cuda_device)

add_executable(executor_benchmark benchmarks/executor_benchmark.cpp benchmarks/ceilings.cpp)
target_link_libraries(executor_benchmark PRIVATE troupe_engine)
# Its loops must not be what limits the machine.
target_compile_options(executor_benchmark PRIVATE -O2)

add_executable(cost_benchmark benchmarks/cost_benchmark.cpp)
target_link_libraries(cost_benchmark PRIVATE troupe_engine troupe_cluster)

add_executable(transfer_benchmark benchmarks/transfer_benchmark.cpp)
target_link_libraries(transfer_benchmark PRIVATE troupe_transport)
# It fills and checks gigabytes.
target_compile_options(transfer_benchmark PRIVATE -O2)

add_executable(routing_benchmark benchmarks/routing_benchmark.cpp)
target_link_libraries(routing_benchmark PRIVATE troupe_sim)
# It makes up millions of block hashes.
target_compile_options(routing_benchmark PRIVATE -O2)

add_executable(text_probe support/text_probe.cpp)
target_link_libraries(text_probe PRIVATE troupe_engine)

add_executable(picture_probe support/picture_probe.cpp)
target_link_libraries(picture_probe PRIVATE troupe_engine)
