add_executable(bittrue
  arguments.cc command.cc compare.cc inspect.cc judging.cc loading.cc main.cc run.cc terminal.cc
  timeline.cc verify.cc)
target_link_libraries(bittrue PRIVATE bittrue::conformance CLI11::CLI11)
set_target_properties(bittrue PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set_source_files_properties(main.cc PROPERTIES
  COMPILE_DEFINITIONS BITTRUE_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and the parsing library is slow to optimise.
target_compile_options(bittrue PRIVATE -O1)

if(BITTRUE_TESTS)
  find_package(Python3 REQUIRED)
  foreach(test IN ITEMS cli cli_diagnosis cli_ethosu cli_tidl)
    add_test(NAME ${test}
      COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py")
    set_tests_properties(${test} PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
  endforeach()
endif()

target_sources(bittrue PRIVATE suite.cc)

target_sources(bittrue PRIVATE reporting.cc)
if(BITTRUE_TESTS)
  add_test(NAME cli_reports
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/cli_reports_test.py")
  set_tests_properties(cli_reports PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
  add_test(NAME ci_jobs COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/ci_jobs_test.py")
  set_tests_properties(ci_jobs PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
endif()

target_sources(bittrue PRIVATE accuracy.cc)
target_sources(bittrue PRIVATE explain.cc)
if(BITTRUE_TESTS)
  add_test(NAME cli_accuracy
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/cli_accuracy_test.py")
  set_tests_properties(cli_accuracy PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
endif()
target_sources(bittrue PRIVATE narrowing.cc)
target_sources(bittrue PRIVATE suite_run.cc)

if(BITTRUE_TESTS)
  add_test(NAME cli_device COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/cli_device_test.py")
  set_tests_properties(cli_device PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
endif()
target_sources(bittrue PRIVATE check.cc)

if(BITTRUE_TESTS)
  add_test(NAME cli_dumps COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/cli_dumps_test.py")
  set_tests_properties(cli_dumps PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
endif()
target_sources(bittrue PRIVATE suite_make.cc)

if(BITTRUE_TESTS)
  add_test(NAME cli_check
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/cli_check_test.py")
  set_tests_properties(cli_check PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
endif()

target_sources(bittrue PRIVATE compare_traces.cc)
if(BITTRUE_TESTS)
  foreach(c7x_test IN ITEMS cli_c7x cli_c7x_data)
    add_test(NAME ${c7x_test}
      COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${c7x_test}_test.py")
    set_tests_properties(${c7x_test} PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
  endforeach()
endif()
