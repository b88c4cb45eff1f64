# Files that the program carries as text.
foreach(file IN ITEMS report/page.css report/page.js suite/board/bittrue_suite.h
                      suite/board/bittrue_runner.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(READ report/page.css page_style)
file(READ report/page.js page_script)
configure_file(report/page_assets.h.in report/page_assets.h @ONLY)
file(READ suite/board/bittrue_suite.h board_header)
file(READ suite/board/bittrue_runner.c board_runner)
configure_file(suite/board/sources.h.in suite/board/sources.h @ONLY)

bittrue_library(conformance
  SOURCES
    accuracy/accuracy.cc accuracy/dataset.cc accuracy/flow.cc accuracy/json.cc accuracy/labels.cc
    accuracy/loss.cc accuracy/pairing.cc accuracy/predictions.cc accuracy/ranking.cc
    accuracy/report.cc accuracy/sums.cc
    c7x/inspection.cc c7x/net_traces.cc c7x/source_traces.cc c7x/trace_pairs.cc c7x/trace_set.cc
    check/accumulators.cc check/c7x_folder.cc check/c7x_log.cc check/c7x_nets.cc
    check/c7x_operators.cc check/c7x_partition.cc check/check.cc check/ethosu.cc check/graph_rules.cc check/micro.cc
    check/node.cc check/quantization_rules.cc check/runtime_version.cc check/shape_rules.cc
    check/text.cc check/tidl.cc check/tidl_layers.cc check/vela_limits.cc check/vela_placement.cc
    compare/against.cc compare/arena_dump.cc compare/binary_evidence.cc compare/block_matching.cc
    compare/compare.cc compare/difference_map.cc compare/differences.cc compare/dump_layout.cc
    compare/evidence.cc compare/expectation.cc compare/frame_log.cc compare/log_attaching.cc
    compare/log_evidence.cc compare/log_pieces.cc compare/log_splitting.cc
    compare/observation.cc compare/placement.cc compare/printed_values.cc compare/tensor_finder.cc
    compare/tolerance.cc compare/trace_evidence.cc compare/unheaded_blocks.cc compare/verdict.cc
    compare/verify.cc
    device/device.cc
    diagnose/diagnose.cc diagnose/diagnosis.cc diagnose/effects.cc diagnose/explain.cc
    diagnose/faults.cc diagnose/mutants.cc diagnose/patterns.cc diagnose/replay.cc
    diagnose/search.cc
    narrow/bisect.cc narrow/extract.cc narrow/reports.cc
    report/accuracy_document.cc report/check_document.cc report/comparison_document.cc
    report/comparison_text.cc report/diagnosis_text.cc report/document.cc report/dot.cc
    report/dynamic_json.cc report/dynamic_text.cc report/explanation.cc report/html.cc
    report/json.cc report/json_writers.cc report/junit.cc report/plain_writers.cc
    report/program_text.cc report/report_files.cc report/suite_document.cc report/table.cc
    suite/board_log.cc suite/c_arrays.cc suite/case.cc suite/judge.cc suite/run.cc
    suite/run_files.cc suite/run_report.cc suite/score.cc suite/summaries.cc
    suite/make/drafts.cc suite/make/frames.cc suite/make/make.cc suite/make/recipes_elementwise.cc
    suite/make/recipes_layout.cc suite/make/recipes_weighted.cc suite/make/sketch.cc
    suite/make/steering.cc suite/make/suite_folder.cc suite/make/tidl_drafts.cc
    suite/make/tie_search.cc suite/make/vela.cc
    tidl/inspection.cc tidl/timeline.cc tidl/timeline_svg.cc
  PUBLIC bittrue::sim
  PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml Threads::Threads)
# The hot loops are in layers/.
target_compile_options(bittrue_conformance PRIVATE $<$<CONFIG:Release>:-O2>)

bittrue_test(arithmetic
  SOURCES
    arithmetic_test.cc
  LINK bittrue::conformance bittrue::testing)
bittrue_test(accuracy
  SOURCES
    accuracy/accuracy_test.cc accuracy/labels_test.cc
  LINK bittrue::conformance bittrue::testing)
bittrue_test(c7x
  SOURCES
    c7x/c7x_test.cc
  LINK bittrue::conformance bittrue::testing)
bittrue_test(check
  SOURCES
    check/check_test.cc
  LINK bittrue::conformance bittrue::testing)
bittrue_test(compare
  SOURCES
    compare/arena_dump_test.cc compare/compare_test.cc compare/evidence_test.cc
    compare/verify_test.cc
  LINK bittrue::conformance bittrue::testing)
bittrue_test(diagnose
  SOURCES
    diagnose/diagnose_test.cc
  LINK bittrue::conformance bittrue::testing)
bittrue_test(narrow
  SOURCES
    narrow/extract_test.cc
  LINK bittrue::conformance bittrue::testing)
bittrue_test(report
  SOURCES
    report/writers_test.cc
  LINK bittrue::conformance bittrue::testing)
bittrue_test(suite
  SOURCES
    suite/board_test.cc suite/case_test.cc
    suite/make/make_test.cc
  LINK bittrue::conformance bittrue::testing)
