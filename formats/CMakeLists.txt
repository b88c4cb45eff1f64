foreach(schema IN ITEMS tflite/schema tflite/signatures executorch/program dumps/layer_by_layer
                        tosa/schema)
  get_filename_component(folder "${CMAKE_CURRENT_BINARY_DIR}/${schema}" DIRECTORY)
  list(APPEND schema_headers "${CMAKE_CURRENT_BINARY_DIR}/${schema}_generated.h")
  add_custom_command(
    OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${schema}_generated.h"
    COMMAND flatbuffers::flatc --cpp --scoped-enums -o "${folder}"
            "${CMAKE_CURRENT_SOURCE_DIR}/${schema}.fbs"
    DEPENDS "${schema}.fbs")
endforeach()
add_custom_target(schemas DEPENDS ${schema_headers})

add_library(bittrue_schemas INTERFACE)
add_dependencies(bittrue_schemas schemas)
target_include_directories(bittrue_schemas SYSTEM INTERFACE "${PROJECT_BINARY_DIR}")
# So that it needs only FlatBuffers' headers: Debian's archive cannot go into a shared library.
target_compile_definitions(bittrue_schemas INTERFACE FLATBUFFERS_LOCALE_INDEPENDENT=0)

# ONNX's own library of messages builds their descriptors whenever a program starts. These have none.
# The schema that Debian installs lacks the one type that ONNX-ML adds.
find_file(ONNX_SCHEMA onnx/onnx.proto REQUIRED)
file(READ "${ONNX_SCHEMA}" schema)
string(REPLACE "package onnx;" "package bittrue.onnx.proto;" schema "${schema}")
if(NOT schema MATCHES "opaque_type = 7;")
  string(REPLACE "sparse_tensor_type = 8;" "sparse_tensor_type = 8; Opaque opaque_type = 7;" schema "${schema}")
  string(APPEND schema "message Opaque { optional string domain = 1; optional string name = 2; }")
endif()
file(CONFIGURE OUTPUT onnx/schema.proto CONTENT "${schema}" @ONLY)
add_custom_command(OUTPUT onnx/schema.pb.cc onnx/schema.pb.h
  COMMAND protobuf::protoc --cpp_out=lite:. formats/onnx/schema.proto
  WORKING_DIRECTORY "${PROJECT_BINARY_DIR}"
  DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/onnx/schema.proto")
target_sources(schemas PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/onnx/schema.pb.h")
add_library(bittrue_onnx_messages STATIC onnx/schema.pb.cc)
set_target_properties(bittrue_onnx_messages PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # Not for linters.
target_compile_options(bittrue_onnx_messages PRIVATE -w $<$<CONFIG:Release>:-O1>)
target_link_libraries(bittrue_onnx_messages PUBLIC bittrue_schemas protobuf::libprotobuf)

bittrue_find_sources()
bittrue_library(formats
  SOURCES ${sources}
  UNITS "c7x|dumps|firmware|tidl" executorch onnx "ethosu|graph|tflite"
  HOT "dumps/(file_names|hex_records|image|number_array|raw_content|text_.*)" "ethosu/(commands|weight_.*)" "logs/.*"
    firmware/image tflite/reader
  PUBLIC bittrue::quant bittrue_schemas
  PRIVATE flatbuffers::flatbuffers PkgConfig::libelf PkgConfig::libzip PkgConfig::re2 PkgConfig::stb
    pugixml::pugixml nlohmann_json::nlohmann_json)
target_link_libraries(bittrue_formats PRIVATE bittrue_onnx_messages)

list(FILTER tests EXCLUDE REGEX "^logs/")
bittrue_test(formats SOURCES ${tests} LINK bittrue::formats bittrue::testing)
bittrue_test(logs SOURCES logs/log_test.cc LINK bittrue::formats bittrue::testing)
