# The readers report their branches and comparisons to libFuzzer. Kernels do not, to stay fast.
foreach(library IN ITEMS formats sim conformance)
  target_compile_options(bittrue_${library} PRIVATE
    -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
endforeach()

add_executable(bittrue_fuzz bundle.cc main.cc messages.cc mutate.cc targets.cc)
bittrue_group_by_folder(bittrue_fuzz)
target_link_libraries(bittrue_fuzz PRIVATE bittrue::conformance nlohmann_json::nlohmann_json onnx_proto
  PkgConfig::libzip)
target_link_options(bittrue_fuzz PRIVATE -fsanitize=fuzzer)
target_compile_definitions(bittrue_fuzz PRIVATE BITTRUE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_target_properties(bittrue_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
