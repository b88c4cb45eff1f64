# bittrue_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) defines bittrue::NAME.
function(bittrue_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(bittrue_${name} STATIC ${arg_SOURCES})
  add_library(bittrue::${name} ALIAS bittrue_${name})
  target_include_directories(bittrue_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(bittrue_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# bittrue_precompile(TARGET [HEADER...]). Parsing these is half of a typical file's time.
function(bittrue_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <cmath> <deque> <filesystem> <functional> <map> <memory> <numeric> <optional>
    <set> <span> <string> <variant> <vector> <fmt/format.h> ${ARGN})
endfunction()

# bittrue_test(NAME SOURCES ... LINK ...) defines NAME_test.
function(bittrue_test name)
  if(NOT BITTRUE_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LINK} GTest::gmock_main)
  # Optimising a test's own code costs more time than it saves.
  target_compile_options(${name}_test PRIVATE -O0)
  if(bittrue::testing IN_LIST arg_LINK)
    target_precompile_headers(${name}_test REUSE_FROM bittrue_testing)
  endif()
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()
