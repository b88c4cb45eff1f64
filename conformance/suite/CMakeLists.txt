target_sources(bittrue_conformance PRIVATE case.cc c_arrays.cc)
target_sources(bittrue_conformance PRIVATE board_log.cc)

file(READ board/bittrue_suite.h board_header)
file(READ board/bittrue_runner.c board_runner)
configure_file(board/sources.h.in board/sources.h @ONLY)
set_property(DIRECTORY APPEND PROPERTY
  CMAKE_CONFIGURE_DEPENDS board/bittrue_suite.h board/bittrue_runner.c)

if(BITTRUE_TESTS)
  add_library(bittrue::suite_make ALIAS bittrue_conformance)
  bittrue_test(suite_make SOURCES board_test.cc case_test.cc make/make_test.cc LINK bittrue::testing)
endif()

target_sources(bittrue_conformance PRIVATE judge.cc run.cc run_files.cc run_report.cc)
add_subdirectory(make)
target_sources(bittrue_conformance PRIVATE score.cc summaries.cc)
