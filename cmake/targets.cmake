# The sources of each folder are compiled as one unit, which takes a third of the time. So names
# that are local to a file must be unique in its folder. The preset `edit` compiles each alone.
function(bittrue_group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    get_filename_component(folder "${source}" DIRECTORY)
    string(MAKE_C_IDENTIFIER "top/${folder}" group)
    string(REGEX REPLACE "^top_(.)" "\\1" group ${group})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Sets `sources` and `tests` to the .cc files in and under this folder. A test's ends in _test.cc.
macro(bittrue_find_sources)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc)
  set(tests ${sources})
  list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")
endmacro()

# bittrue_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) defines bittrue::NAME.
function(bittrue_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(bittrue_${name} STATIC ${arg_SOURCES})
  add_library(bittrue::${name} ALIAS bittrue_${name})
  target_include_directories(bittrue_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(bittrue_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  bittrue_group_by_folder(bittrue_${name})
endfunction()

# bittrue_test(NAME SOURCES ... LINK ...) defines NAME_test, whose sources are one unit.
function(bittrue_test name)
  if(NOT BITTRUE_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  set_target_properties(${name}_test PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name}_test PRIVATE ${arg_LINK} GTest::gmock_main)
  # Optimising a test's own code costs more time than it saves.
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()
