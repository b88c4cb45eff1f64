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

bittrue_find_sources()
bittrue_library(formats
  SOURCES ${sources}
  UNITS "c7x|dumps|firmware|tidl" executorch onnx "ethosu|graph|tflite"
  HOT "dumps/(hex_records|image|number_array|raw_content|text_.*)" "ethosu/(commands|weight_.*)" "logs/.*"
    firmware/image tflite/reader
  PUBLIC bittrue::quant bittrue_schemas
  PRIVATE flatbuffers::flatbuffers PkgConfig::libelf PkgConfig::libzip PkgConfig::re2 PkgConfig::stb
    pugixml::pugixml nlohmann_json::nlohmann_json)
# Only the messages: its checker and its shape inference end at operator set 17.
target_link_libraries(bittrue_formats PRIVATE onnx_proto)

list(FILTER tests EXCLUDE REGEX "^logs/")
bittrue_test(formats SOURCES ${tests} LINK bittrue::formats bittrue::testing)
bittrue_test(logs SOURCES logs/log_test.cc LINK bittrue::formats bittrue::testing)
