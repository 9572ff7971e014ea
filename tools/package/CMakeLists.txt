# What `cmake --install` copies, and the Debian package of it. The program and what it loads stand
# in one private folder, laid out as in the build folder.
set(home lib/troupe)

set_target_properties(troupe PROPERTIES INSTALL_RPATH $ORIGIN/onnxruntime/newer)
install(TARGETS troupe DESTINATION ${home})
install(CODE [[
  file(MAKE_DIRECTORY "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin")
  file(CREATE_LINK ../lib/troupe/troupe "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/troupe" SYMBOLIC)
]])

# Debian 12 has none of these, and the build may lack them too.
install(CODE "set(built \"${PROJECT_BINARY_DIR}\")")
install(CODE [[
  foreach(file IN ITEMS onnxruntime/lib/libonnxruntime.so.1 onnxruntime/newer/libstdc++.so.6
      onnxruntime/newer/libgcc_s.so.1 uv/bin/uv)
    if(EXISTS "${built}/${file}")
      cmake_path(GET file PARENT_PATH folder)
      cmake_path(GET file FILENAME name)
      file(REAL_PATH "${built}/${file}" source)
      file(INSTALL "${source}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/troupe/${folder}"
        RENAME "${name}" TYPE PROGRAM)
    endif()
  endforeach()
  # Their licenses stay where conda has unpacked them.
  file(GLOB records "${built}/onnxruntime/conda-meta/onnxruntime*.json" "${built}/uv/conda-meta/uv*.json")
  foreach(record IN LISTS records)
    file(READ "${record}" facts)
    string(JSON name GET "${facts}" name)
    string(JSON unpacked ERROR_VARIABLE unknown GET "${facts}" extracted_package_dir)
    if(EXISTS "${unpacked}/info/licenses")
      file(INSTALL "${unpacked}/info/licenses/"
        DESTINATION "${CMAKE_INSTALL_PREFIX}/share/doc/troupe/licenses/${name}")
    endif()
  endforeach()
]])

install(FILES completions/troupe.bash DESTINATION share/bash-completion/completions RENAME troupe)
install(FILES completions/troupe.fish DESTINATION share/fish/vendor_completions.d)
install(FILES completions/troupe.zsh DESTINATION share/zsh/vendor-completions RENAME _troupe)
install(FILES ${PROJECT_SOURCE_DIR}/README.md copyright DESTINATION share/doc/troupe)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/troupe)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/config DESTINATION share/doc/troupe
  FILES_MATCHING PATTERN *.toml PATTERN *.yml PATTERN *.json PATTERN document EXCLUDE)

# Only the package has the service, which names its paths in full.
set(service COMPONENT service EXCLUDE_FROM_ALL)
install(FILES troupe.service DESTINATION /lib/systemd/system ${service})
install(FILES cluster.toml DESTINATION /etc/troupe ${service})
install(FILES environment DESTINATION /etc/troupe PERMISSIONS OWNER_READ OWNER_WRITE ${service})

# So that apt takes a later commit's package for an upgrade. tools/package/build passes the count.
set(CPACK_DEBIAN_PACKAGE_RELEASE 1)
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_COMPONENTS_ALL Unspecified service)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Troupe maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "model server, from a small classifier to an LLM")
set(CPACK_PACKAGE_DESCRIPTION "Troupe serves models on one machine or as a cluster that scales and heals.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(file IN ITEMS conffiles postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${file})
endforeach()

# dpkg-shlibdeps finds what is linked. These name what is loaded later, or run.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates, libucx0")
foreach(library IN ITEMS libavformat libavcodec libavutil libswscale)
  string(REGEX MATCH "^[0-9]+" major "${media_${library}_VERSION}")
  string(APPEND video_libraries ", ${library}${major}")
endforeach()
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libvips42${video_libraries}, python3")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS etcd-server)
include(CPack)
