# What tools/sanitize and tools/fuzz build with.
if(TROUPE_SANITIZE STREQUAL "address")
  set(sanitizer_flags -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(TROUPE_SANITIZE STREQUAL "thread")
  set(sanitizer_flags -fsanitize=thread)
else()
  message(FATAL_ERROR "TROUPE_SANITIZE is ${TROUPE_SANITIZE}, but must be address or thread")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -fno-inline-functions -gline-tables-only -fno-omit-frame-pointer")
# Warnings are the business of the usual build and of the linter.
add_compile_options(${sanitizer_flags} -w)
add_compile_definitions(TROUPE_SANITIZED)
add_link_options(${sanitizer_flags})
