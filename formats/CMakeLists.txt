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

bittrue_library(formats
  SOURCES
    c7x/descriptor.cc c7x/folder.cc c7x/net.cc c7x/releases.cc c7x/subgraph.cc c7x/text_files.cc
    c7x/traces.cc
    dumps/file_names.cc dumps/hex_records.cc dumps/image.cc dumps/layer_by_layer.cc dumps/npy.cc
    dumps/number_array.cc dumps/raw_content.cc dumps/tensor_file.cc dumps/text_array.cc
    dumps/text_numbers.cc dumps/trace_dump.cc dumps/zip.cc
    logs/block_builder.cc logs/failures.cc logs/lines.cc logs/log.cc logs/memory_dumps.cc
    logs/numbers.cc logs/pattern.cc logs/producers.cc logs/rows.cc logs/statement.cc logs/tables.cc
    logs/words.cc
    ethosu/chain_registers.cc ethosu/stream_options.cc
    ethosu/commands.cc ethosu/containers.cc ethosu/debug_database.cc ethosu/npz.cc ethosu/payload.cc
    ethosu/pte.cc ethosu/stream_writer.cc ethosu/weight_order.cc ethosu/weight_stream.cc
    firmware/elf.cc firmware/embedded.cc firmware/image.cc
    graph/traits.cc
    tflite/options_reader.cc tflite/reader.cc tflite/rewire.cc tflite/signatures.cc
    tflite/writer.cc
    tidl/config.cc tidl/layer_check.cc tidl/network.cc tidl/parameters.cc
    tidl/timestamps.cc tidl/writer.cc
    ${schema_headers}
  PUBLIC bittrue::quant
  PRIVATE flatbuffers::flatbuffers PkgConfig::libelf PkgConfig::libzip PkgConfig::stb pugixml::pugixml)
# So that it needs only FlatBuffers' headers: Debian's archive cannot go into a shared library.
target_compile_definitions(bittrue_formats PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_include_directories(bittrue_formats SYSTEM PUBLIC "${PROJECT_BINARY_DIR}")
target_compile_options(bittrue_formats PRIVATE $<$<CONFIG:Release>:-O2>)

bittrue_test(formats
  SOURCES
    dumps/hex_records_test.cc dumps/tensor_file_test.cc dumps/text_array_test.cc
    dumps/trace_dump_test.cc
    ethosu/payload_test.cc ethosu/weight_stream_test.cc
    graph/traits_test.cc
    tflite/reader_test.cc
    tidl/config_test.cc
  LINK bittrue::formats bittrue::testing)
bittrue_test(logs SOURCES logs/log_test.cc LINK bittrue::formats bittrue::testing)
