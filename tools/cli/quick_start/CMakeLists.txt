# Loading shared libraries would take longer than a frame of most models. So the program gets their
# archives where those are installed, ahead of the shared forms, which the linker then leaves out.
# Archives cannot go into libbittrue or the Python module, which keep the shared forms.
set(archives "")
foreach(name IN ITEMS crypto protobuf pugixml re2 stb utf8proc xxhash z)
  find_library(${name}_ARCHIVE lib${name}.a)
  if(${name}_ARCHIVE)
    list(APPEND archives ${${name}_ARCHIVE})
  endif()
endforeach()

add_library(bittrue_quick_start OBJECT "${PROJECT_BINARY_DIR}/empty.cc")
set_target_properties(bittrue_quick_start PROPERTIES UNITY_BUILD OFF)
target_link_libraries(bittrue_quick_start PRIVATE bittrue::base PkgConfig::libzip)
if(fmt_VERSION_MAJOR EQUAL 9)
  target_sources(bittrue_quick_start PRIVATE fmt_library.cc)
  # Only if no shared library is left that would load a second C++ runtime.
  if(protobuf_ARCHIVE AND pugixml_ARCHIVE AND re2_ARCHIVE)
    target_link_options(bittrue PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endif()

# A wheel carries only the libraries that are linked, and gives them other names.
if(NOT SKBUILD AND EXISTS "${pkgcfg_lib_libzip_zip}")
  file(REAL_PATH "${pkgcfg_lib_libzip_zip}" libzip)
  if(libzip MATCHES "libzip\\.so\\.[0-9]+")
    target_sources(bittrue_quick_start PRIVATE late_libzip.cc)
    target_compile_definitions(bittrue_quick_start PRIVATE BITTRUE_LIBZIP="${CMAKE_MATCH_0}")
  endif()
endif()

target_link_options(bittrue PRIVATE LINKER:--as-needed)
target_link_libraries(bittrue PRIVATE $<TARGET_OBJECTS:bittrue_quick_start> bittrue::conformance
  bittrue::sim bittrue::formats bittrue_onnx_messages bittrue::layers bittrue::quant bittrue::base
  ${archives} ${CMAKE_DL_LIBS})
