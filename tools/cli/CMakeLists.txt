add_executable(bittrue
    accuracy.cc arguments.cc check.cc command.cc compare.cc completion.cc explain.cc heap.cc
    inspect.cc main.cc manual.cc narrowing.cc run.cc signals.cc suite.cc suite_make.cc suite_run.cc
    terminal.cc timeline.cc verify.cc)
target_link_libraries(bittrue PRIVATE bittrue::commands CLI11::CLI11)
set_target_properties(bittrue PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
bittrue_group_by_folder(bittrue)
# Nothing here is hot, and the parsing library is slow to optimise.
target_compile_options(bittrue PRIVATE -O1)

if(BITTRUE_TESTS)
  find_package(Python3 REQUIRED)
  foreach(test IN ITEMS
      ci_jobs cli_accuracy cli_c7x_data cli_c7x cli_c7x_traces cli_check cli_device cli_diagnosis
      cli_ambiguity cli_dumps cli_ethosu cli_ethosu_data cli_firmware cli_inputs
      cli_limits cli_logs cli_outputs cli_reports cli_saved_files cli
      cli_suite_records cli_tidl cli_verdict)
    add_test(NAME ${test}
      COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${test}_test.py")
    set_tests_properties(${test} PROPERTIES ENVIRONMENT "BITTRUE_PROGRAM=$<TARGET_FILE:bittrue>")
  endforeach()
endif()
