bittrue_find_sources()
bittrue_library(commands
  SOURCES ${sources}
  PUBLIC bittrue::conformance nlohmann_json::nlohmann_json)
target_compile_definitions(bittrue_commands PRIVATE BITTRUE_VERSION="${PROJECT_VERSION}")
bittrue_optimise_lightly(bittrue_commands)

bittrue_test(commands SOURCES ${tests} LINK bittrue::commands bittrue::testing)
