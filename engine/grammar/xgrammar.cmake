# XGrammar's wheels hold no library to link, so its C++ core is compiled from its source package.
# Without a network, unpack that and set FETCHCONTENT_SOURCE_DIR_XGRAMMAR.
include(FetchContent)
FetchContent_Declare(xgrammar
  URL https://files.pythonhosted.org/packages/3a/2f/5bf8e8fa6619cff534932f79b0abc81a417d354bc5093252c1a6081d0a93/xgrammar-0.2.9.tar.gz
  URL_HASH SHA256=87b466bca2475e29bb0323abc62c6c33cbcbcff47e5fb800a3e2099ac9620b90
  SOURCE_SUBDIR not-its-own-build)
FetchContent_MakeAvailable(xgrammar)

file(GLOB xgrammar_sources ${xgrammar_SOURCE_DIR}/cpp/*.cc ${xgrammar_SOURCE_DIR}/cpp/support/*.cc
  ${xgrammar_SOURCE_DIR}/cpp/converter_ext/*.cc)
add_library(xgrammar STATIC ${xgrammar_sources})
set_target_properties(xgrammar PROPERTIES UNITY_BUILD OFF CXX_STANDARD 17)
target_compile_options(xgrammar PRIVATE -w)
target_compile_definitions(xgrammar PRIVATE
  XGRAMMAR_ENABLE_CPPTRACE=0 XGRAMMAR_ENABLE_INTERNAL_CHECK=0 XGRAMMAR_LOG_CUSTOMIZE=1)
target_include_directories(xgrammar SYSTEM
  PUBLIC ${xgrammar_SOURCE_DIR}/include ${xgrammar_SOURCE_DIR}/3rdparty/dlpack/include
  PRIVATE ${xgrammar_SOURCE_DIR}/3rdparty/picojson)
