bittrue_find_sources()
list(FILTER sources EXCLUDE REGEX "^quick_start/")
# An archive, so that the libraries' optimised objects are linked first.
bittrue_library(cli SOURCES ${sources} PRIVATE bittrue::commands CLI11::CLI11)
bittrue_optimise_lightly(bittrue_cli)

add_executable(bittrue "${PROJECT_BINARY_DIR}/empty.cc")
target_link_libraries(bittrue PRIVATE bittrue::cli bittrue::commands)
set_target_properties(bittrue PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(BITTRUE_QUICK_START AND CMAKE_BUILD_TYPE STREQUAL "Release")
  add_subdirectory(quick_start)
endif()
