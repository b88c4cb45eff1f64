# Sources are compiled in units, since most of the time goes into the templates that each unit
# instantiates anew. A unit is a folder, or the folders that match one of the further arguments.
# Sources in subfolders that include the JSON library are a unit of their own.
function(bittrue_group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    get_filename_component(unit "${source}" DIRECTORY)
    foreach(pattern IN LISTS ARGN)
      if(source MATCHES "^(${pattern})/")
        set(unit ${pattern})
      endif()
    endforeach()
    file(STRINGS ${source} json REGEX "^#include .*/json(_parts|_reading|_text)?\\.h")
    if(json AND unit)
      set(unit json)
    endif()
    string(MAKE_C_IDENTIFIER "of_${unit}" group)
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

# For code that handles no single values. -Og compiles in half the time of -O2.
function(bittrue_optimise_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
  if(TARGET bittrue_headers)
    target_precompile_headers(${target} REUSE_FROM bittrue_headers)
  endif()
endfunction()

file(CONFIGURE OUTPUT empty.cc CONTENT "")

# GCC stores the level of optimisation with each function, so these serve only that level.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT BITTRUE_KERNELS_ONLY)
  add_library(bittrue_headers OBJECT "${PROJECT_BINARY_DIR}/empty.cc")
  target_link_libraries(bittrue_headers PRIVATE fmt::fmt)
  target_compile_options(bittrue_headers PRIVATE -Og)
  target_precompile_headers(bittrue_headers PRIVATE <algorithm> <array> <cmath> <deque> <filesystem>
    <functional> <map> <memory> <mutex> <numeric> <optional> <set> <span> <variant> <fmt/format.h>)
endif()

# bittrue_library(NAME SOURCES ... [UNITS ...] [HOT ...] [PUBLIC ...] [PRIVATE ...]) defines
# bittrue::NAME. HOT has patterns for the sources that loop over values, bytes or commands. If
# it is given, only those are optimised in full, as one unit.
function(bittrue_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;UNITS;HOT;PUBLIC;PRIVATE" ${ARGN})
  set(targets bittrue_${name})
  if(arg_HOT AND CMAKE_BUILD_TYPE STREQUAL "Release")
    list(JOIN arg_HOT "|" pattern)
    set(hot ${arg_SOURCES})
    list(FILTER hot INCLUDE REGEX "^(${pattern})\\.cc$")
    list(REMOVE_ITEM arg_SOURCES ${hot})
    add_library(bittrue_${name}_hot OBJECT ${hot})
    # At -O2 alone, GCC leaves most loops unvectorised.
    target_compile_options(bittrue_${name}_hot PRIVATE -O2
      $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
    set_target_properties(bittrue_${name}_hot PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
    list(APPEND targets bittrue_${name}_hot)
    # Objects are linked before archives, so their copies of inline functions are those that stay.
    set(hot_objects $<TARGET_OBJECTS:bittrue_${name}_hot>)
  endif()
  add_library(bittrue_${name} STATIC ${arg_SOURCES})
  add_library(bittrue::${name} ALIAS bittrue_${name})
  bittrue_group_by_folder(bittrue_${name} ${arg_UNITS})
  target_link_libraries(bittrue_${name} INTERFACE ${hot_objects})
  if(arg_HOT)
    bittrue_optimise_lightly(bittrue_${name})
  endif()
  foreach(target IN LISTS targets)
    target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}")
    target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  endforeach()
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
