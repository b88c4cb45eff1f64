if(SKBUILD)
  install(TARGETS bittrue DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  install(TARGETS _core DESTINATION bittrue)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# What users link: bittrue::sim for <bittrue/sim.h>, and bittrue::conformance for both headers.
foreach(name IN ITEMS sim conformance)
  add_library(bittrue_public_${name} INTERFACE)
  set_target_properties(bittrue_public_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
target_link_libraries(bittrue_public_sim INTERFACE bittrue_shared)
target_compile_features(bittrue_public_sim INTERFACE cxx_std_17)
target_link_libraries(bittrue_public_conformance INTERFACE bittrue_public_sim)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/bittrue")
install(TARGETS bittrue)
install(TARGETS bittrue_shared bittrue_public_sim bittrue_public_conformance
  EXPORT bittrue INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT bittrue NAMESPACE bittrue:: FILE bittrueConfig.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(bittrueConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/bittrueConfigVersion.cmake" DESTINATION "${package_folder}")
install(DIRECTORY base/include/bittrue TYPE INCLUDE)
install(FILES tools/capture/bittrue_capture.h tools/capture/bittrue_capture_tflm.h TYPE INCLUDE)
install(FILES CHANGELOG.md README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs TYPE DOC)
# The program may hold code of these libraries: see tools/cli/quick_start.
foreach(name IN ITEMS fmt onnx protobuf pugixml re2 ssl stb utf8proc xxhash)
  install(FILES /usr/share/doc/lib${name}-dev/copyright DESTINATION "${CMAKE_INSTALL_DOCDIR}/libraries"
    RENAME ${name} OPTIONAL)
endforeach()

# The program writes its own manual page and completions, from its table of options.
if(NOT CMAKE_CROSSCOMPILING)
  set(made "${PROJECT_BINARY_DIR}/share")
  file(MAKE_DIRECTORY "${made}")
  add_custom_command(
    OUTPUT "${made}/bittrue.1.gz" "${made}/bittrue" "${made}/_bittrue"
    COMMAND bittrue manual > bittrue.1
    COMMAND gzip -9nf bittrue.1
    COMMAND bittrue completion bash > ./bittrue
    COMMAND bittrue completion zsh > _bittrue
    WORKING_DIRECTORY "${made}"
    DEPENDS bittrue)
  # All that `cmake --install` needs.
  add_custom_target(installed_files ALL DEPENDS "${made}/bittrue.1.gz" bittrue_shared)
  install(FILES "${made}/bittrue.1.gz" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
  install(FILES "${made}/bittrue" DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
  install(FILES "${made}/_bittrue" DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The bittrue project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "bit-exact simulator of edge neural accelerators")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "It reproduces the integer arithmetic of TFLite, Arm Ethos-U and TI TIDL, and
reports the first layer in which a device differs, and why. This package has
the program, the C++ library and its headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
