#include "base/testing/tflite_text.h"

#include <flatbuffers/idl.h>

#include "base/error.h"
#include "base/testing/files.h"
#include "base/text.h"

namespace bittrue::testing {

Bytes FlatBufferFromText(const std::string& schema, const std::string& json) {
  flatbuffers::Parser parser;
  if (!parser.Parse(ReadText(SourcePath(schema)).c_str()) || !parser.Parse(json.c_str())) {
    throw std::logic_error(parser.error_);
  }
  return ToBytes({parser.builder_.GetBufferPointer(), parser.builder_.GetSize()});
}

Bytes TfliteFromText(const std::string& fields) {
  return FlatBufferFromText("formats/tflite/schema.fbs", "{version: 3, " + fields + "}");
}

Bytes OneOperatorModel(const std::string& builtin, const std::vector<std::string>& tensors,
                       const std::string& options, const std::string& buffers) {
  std::vector<std::string> inputs;
  while (inputs.size() + 1 < tensors.size()) inputs.push_back(std::to_string(inputs.size()));
  return TfliteFromText(fmt::format(
      "codes: [{{builtin: {0}}}], buffers: [{{}}, {1}], subgraphs: [{{tensors: [{{{2}}}], "
      "inputs: [0], outputs: [{3}], operators: [{{inputs: [{4}], outputs: [{3}], {5}}}]}}]",
      builtin, buffers, Join(tensors, "}, {"), inputs.size(), Join(inputs, ", "), options));
}

}  // namespace bittrue::testing
