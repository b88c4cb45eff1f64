add_executable(bittrue
  arguments.cc compare.cc inspect.cc inspect_extras.cc loading.cc main.cc run.cc terminal.cc
  timeline.cc verify.cc)
target_link_libraries(bittrue PRIVATE bittrue::conformance CLI11::CLI11)
set_target_properties(bittrue PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set_source_files_properties(arguments.cc PROPERTIES
  COMPILE_DEFINITIONS BITTRUE_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O1)

if(BITTRUE_TESTS)
  find_package(Python3 REQUIRED)
  foreach(test IN ITEMS cli cli_ethosu cli_tidl)
    add_test(NAME ${test}
      COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py")
    set_tests_properties(${test} PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
  endforeach()
endif()
