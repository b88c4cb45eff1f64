# Files that the program carries as text.
foreach(file IN ITEMS report/page.css report/page.js suite/board/bittrue_suite.h
                      suite/board/bittrue_runner.c targets/tflite/board/bittrue_tflm_board.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(READ report/page.css page_style)
file(READ report/page.js page_script)
configure_file(report/page_assets.h.in report/page_assets.h @ONLY)
file(READ suite/board/bittrue_suite.h board_header)
file(READ suite/board/bittrue_runner.c board_runner)
configure_file(suite/board/sources.h.in suite/board/sources.h @ONLY)
file(READ targets/tflite/board/bittrue_tflm_board.h micro_board)
configure_file(targets/tflite/board/source.h.in targets/tflite/board/source.h @ONLY)

bittrue_find_sources()
bittrue_library(conformance
  SOURCES ${sources}
  UNITS "report|case|evidence" "compare|steering|verify" "faults|diagnose" "device|narrow|accuracy|check" noise suite targets
  HOT "accuracy/(distortion|exact_layer|loss|per_channel|sums|value_sample)" "check/(accumulators|node)"
    compare/one_function "differences/.*" "evidence/(observation|logs/.*)"
    "faults/(altered_layer|axes|discrepancy|fault|hints|list_products|signatures|solve.*)"
    "noise/(allowance|real_model|trials)" steering/steering
    "verify/(elementwise|groups|judging|softmax|stages|staircase|tracing|trials|window.*)"
  PUBLIC bittrue::sim
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::re2 pugixml::pugixml)

list(TRANSFORM tests REPLACE "(/.*|_test\\.cc)$" "" OUTPUT_VARIABLE names)
list(REMOVE_DUPLICATES names)
foreach(name IN LISTS names)
  set(own ${tests})
  list(FILTER own INCLUDE REGEX "^${name}(/|_test)")
  bittrue_test(${name} SOURCES ${own} LINK bittrue::conformance bittrue::testing)
endforeach()
