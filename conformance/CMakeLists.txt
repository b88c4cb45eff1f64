bittrue_library(conformance
  SOURCES
    compare/arena_dump.cc compare/compare.cc compare/differences.cc compare/evidence.cc
    compare/tensor_finder.cc compare/tolerance.cc compare/verdict.cc compare/verify.cc
    report/comparison_text.cc report/json.cc report/program_text.cc report/table.cc
    compare/frame_log.cc compare/trace_evidence.cc
    report/dot.cc report/dynamic_json.cc report/dynamic_text.cc
    tidl/inspection.cc tidl/timeline.cc tidl/timeline_svg.cc
  PUBLIC bittrue::sim
  PRIVATE nlohmann_json::nlohmann_json)

bittrue_test(conformance
  SOURCES compare/arena_dump_test.cc compare/compare_test.cc compare/evidence_test.cc compare/verify_test.cc
  LINK bittrue::testing)
add_subdirectory(check)

add_subdirectory(suite)
target_sources(bittrue_conformance PRIVATE compare/observation.cc)
target_sources(bittrue_conformance PRIVATE
  compare/binary_evidence.cc compare/block_matching.cc compare/dump_layout.cc compare/expectation.cc
  compare/log_evidence.cc compare/placement.cc compare/printed_values.cc compare/unheaded_blocks.cc)

add_subdirectory(report)

add_subdirectory(accuracy)
add_subdirectory(diagnose)
add_subdirectory(c7x)
add_subdirectory(narrow)

if(BITTRUE_TESTS)
  add_library(bittrue::arithmetic ALIAS bittrue_conformance)
  bittrue_test(arithmetic SOURCES arithmetic_test.cc LINK bittrue::testing)
endif()
