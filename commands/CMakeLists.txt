bittrue_library(commands
  SOURCES
    accuracy.cc arrays.cc check.cc compare.cc inspect.cc judging.cc loading.cc
    narrowing.cc reporting.cc run.cc suite_make.cc suite_run.cc verify.cc
  PUBLIC bittrue::conformance nlohmann_json::nlohmann_json)
target_compile_definitions(bittrue_commands PRIVATE BITTRUE_VERSION="${PROJECT_VERSION}")
# Nothing here is hot.
target_compile_options(bittrue_commands PRIVATE $<$<CONFIG:Release>:-O1>)
