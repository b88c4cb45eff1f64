bittrue_find_sources()
add_executable(bittrue ${sources})
target_link_libraries(bittrue PRIVATE bittrue::commands CLI11::CLI11)
set_target_properties(bittrue PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
bittrue_group_by_folder(bittrue)
# Nothing here is hot, and the parsing library is slow to optimise.
target_compile_options(bittrue PRIVATE -O1)
