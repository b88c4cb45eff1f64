file(READ page.css page_style)
file(READ page.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css page.js)
configure_file(page_assets.h.in page_assets.h @ONLY)
set_source_files_properties(html.cc TARGET_DIRECTORY bittrue_conformance
  PROPERTIES INCLUDE_DIRECTORIES "${PROJECT_BINARY_DIR}")

target_sources(bittrue_conformance PRIVATE
  ../compare/difference_map.cc check_document.cc comparison_document.cc document.cc
  html.cc json_writers.cc junit.cc plain_writers.cc report_files.cc)
target_sources(bittrue_conformance PRIVATE accuracy_document.cc suite_document.cc)
target_link_libraries(bittrue_conformance PRIVATE pugixml::pugixml)

add_library(bittrue::report ALIAS bittrue_conformance)
bittrue_test(report SOURCES writers_test.cc)
