find_package(Catch2 2 REQUIRED)

add_library(troupe_test_main OBJECT support/main.cpp)
target_link_libraries(troupe_test_main PUBLIC Catch2::Catch2)

# troupe_test(FOLDER target...): one Catch2 program, test_<folder>, of every file under FOLDER.
function(troupe_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  string(REPLACE "/" "_" name test_${folder})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE troupe_test_main ${ARGN})
  target_compile_definitions(${name} PRIVATE
    TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TROUPE_BUILD_DIR="${PROJECT_BINARY_DIR}")
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# Test bodies run once, so optimizing them costs more time than it saves.
add_compile_options(-O0)

troupe_test(config troupe_config)
troupe_test(engine/text troupe_engine)
troupe_test(engine/completion troupe_engine)
troupe_test(engine/model troupe_engine)
troupe_test(engine/cpu troupe_engine)
troupe_test(engine/machine troupe_engine)
troupe_test(engine/sampling troupe_engine)
troupe_test(engine/batching troupe_engine)
troupe_test(engine/llm troupe_engine)
troupe_test(cluster troupe_cluster)
troupe_test(transport/http troupe_transport)
troupe_test(transport/openai troupe_transport)
troupe_test(transport/hub troupe_transport)
troupe_test(transport/wire troupe_transport)
troupe_test(transport/process troupe_transport)
troupe_test(actors troupe_actors)
troupe_test(tools/bench troupe_bench)
