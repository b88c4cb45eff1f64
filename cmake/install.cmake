# The program may hold code of these Debian packages, from their headers or through
# tools/cli/quick_start.
set(linked_packages libcli11-dev libeigen3-dev libflatbuffers-dev libfmt-dev libonnx-dev
  libprotobuf-dev libpugixml-dev libre2-dev libssl-dev libstb-dev libutf8proc-dev libxsimd-dev
  libxxhash-dev nlohmann-json3-dev zlib1g-dev)

function(bittrue_install_notices folder)
  foreach(package IN LISTS ARGN)
    string(REGEX REPLACE "^lib|-dev$|-[0-9.]+$" "" name ${package})
    install(FILES /usr/share/doc/${package}/copyright DESTINATION "${folder}" RENAME ${name} OPTIONAL)
  endforeach()
endfunction()

if(SKBUILD)
  install(TARGETS bittrue DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  install(TARGETS _core DESTINATION bittrue)
  # A wheel also holds shared libraries, and leaves the system whose licences the notices cite.
  set(notices "${SKBUILD_METADATA_DIR}/licenses/libraries")
  bittrue_install_notices("${notices}" ${linked_packages} libbz2-1.0 libelf-dev libzip-dev)
  foreach(name IN ITEMS Apache-2.0 GPL-2 GPL-3 LGPL-2.1 LGPL-3 MPL-2.0)
    install(FILES /usr/share/common-licenses/${name} DESTINATION "${notices}/common-licenses" OPTIONAL)
  endforeach()
  get_directory_property(nanobind DIRECTORY tools/python DEFINITION nanobind_DIR)
  file(GLOB licence "${nanobind}/../../nanobind-*.dist-info/licenses/LICENSE")
  install(FILES ${licence} DESTINATION "${notices}" RENAME nanobind)
  # It has its licence at its top.
  install(FILES "${nanobind}/../ext/robin_map/include/tsl/robin_map.h" DESTINATION "${notices}")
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
# A program that asks for an earlier release still compiles.
write_basic_package_version_file(bittrueConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/bittrueConfigVersion.cmake" DESTINATION "${package_folder}")
install(DIRECTORY base/include/bittrue TYPE INCLUDE)
install(FILES tools/capture/bittrue_capture.h tools/capture/bittrue_capture_tflm.h TYPE INCLUDE)
install(FILES CHANGELOG.md README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY examples/ethosu_board DESTINATION "${CMAKE_INSTALL_DOCDIR}/examples")
bittrue_install_notices("${CMAKE_INSTALL_DOCDIR}/libraries" ${linked_packages})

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
  "It reproduces the integer arithmetic of TFLite, ONNX Runtime, Arm Ethos-U and
TI TIDL, and reports the first layer in which a device differs, and why. This
package has the program, the C++ library and its headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
