set(schema_header "${CMAKE_CURRENT_BINARY_DIR}/tflite/schema_generated.h")
add_custom_command(
  OUTPUT "${schema_header}"
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o "${CMAKE_CURRENT_BINARY_DIR}/tflite"
          "${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs"
  DEPENDS tflite/schema.fbs)

bittrue_library(formats
  SOURCES
    dumps/file_names.cc dumps/image.cc dumps/npy.cc dumps/tensor_file.cc
    tflite/options_reader.cc tflite/reader.cc "${schema_header}"
  PUBLIC bittrue::quant
  PRIVATE flatbuffers::flatbuffers PkgConfig::stb)
target_include_directories(bittrue_formats SYSTEM PUBLIC "${PROJECT_BINARY_DIR}")

bittrue_test(formats
  SOURCES dumps/tensor_file_test.cc tflite/reader_test.cc
  LINK bittrue::testing)
