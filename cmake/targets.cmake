# bittrue_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) defines bittrue::NAME.
function(bittrue_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(bittrue_${name} STATIC ${arg_SOURCES})
  add_library(bittrue::${name} ALIAS bittrue_${name})
  target_include_directories(bittrue_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(bittrue_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# bittrue_test(NAME SOURCES ... [LINK ...]) defines NAME_test, which links bittrue::NAME.
function(bittrue_test name)
  if(NOT BITTRUE_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE bittrue::${name} ${arg_LINK} GTest::gmock_main)
  # Optimising a test's own code costs more time than it saves.
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()
