pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

troupe_library(troupe_shell LINKS troupe_transport PkgConfig::libedit)

# The shell waits for people and networks, and its JSON templates are slow to compile.
target_compile_options(troupe_shell PRIVATE -O1)
set_target_properties(troupe_shell PROPERTIES UNITY_BUILD ON)
