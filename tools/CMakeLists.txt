add_subdirectory(bench)
add_subdirectory(shell)
add_subdirectory(certs)
add_subdirectory(cli)
