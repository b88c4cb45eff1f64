bittrue_library(testing
  SOURCES files.cc tflite_text.cc
  PUBLIC bittrue::base GTest::gmock nlohmann_json::nlohmann_json
  PRIVATE flatbuffers::flatbuffers)
target_compile_definitions(bittrue_testing PUBLIC BITTRUE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(bittrue_testing PRIVATE -O0)
