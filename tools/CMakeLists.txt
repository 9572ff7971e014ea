add_subdirectory(bench)
add_subdirectory(shell)
add_subdirectory(cli)
