foreach(schema IN ITEMS tflite/schema tflite/signatures ethosu/pte_schema dumps/layer_by_layer)
  get_filename_component(folder "${CMAKE_CURRENT_BINARY_DIR}/${schema}" DIRECTORY)
  list(APPEND schema_headers "${CMAKE_CURRENT_BINARY_DIR}/${schema}_generated.h")
  add_custom_command(
    OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${schema}_generated.h"
    COMMAND flatbuffers::flatc --cpp --scoped-enums -o "${folder}"
            "${CMAKE_CURRENT_SOURCE_DIR}/${schema}.fbs"
    DEPENDS "${schema}.fbs")
endforeach()
add_custom_target(schemas DEPENDS ${schema_headers})

bittrue_find_sources()
bittrue_library(formats
  SOURCES ${sources} ${schema_headers}
  PUBLIC bittrue::quant
  PRIVATE flatbuffers::flatbuffers PkgConfig::libelf PkgConfig::libzip PkgConfig::re2 PkgConfig::stb
    pugixml::pugixml)
# So that it needs only FlatBuffers' headers: Debian's archive cannot go into a shared library.
target_compile_definitions(bittrue_formats PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_include_directories(bittrue_formats SYSTEM PUBLIC "${PROJECT_BINARY_DIR}")
target_compile_options(bittrue_formats PRIVATE $<$<CONFIG:Release>:-O2>)

list(FILTER tests EXCLUDE REGEX "^logs/")
bittrue_test(formats SOURCES ${tests} LINK bittrue::formats bittrue::testing)
bittrue_test(logs SOURCES logs/log_test.cc LINK bittrue::formats bittrue::testing)
