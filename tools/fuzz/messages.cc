#include "tools/fuzz/messages.h"

#include <onnx/onnx_pb.h>

#include "base/files.h"

namespace bittrue::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

struct Place {
  Message* message;
  const FieldDescriptor* field;
  int index;  // -1 unless the field is a list.

  std::string Text() const {
    const auto& access = *message->GetReflection();
    return index < 0 ? access.GetString(*message, field)
                     : access.GetRepeatedString(*message, field, index);
  }
};

void ListPlaces(Message& message, std::vector<Place>& places) {
  constexpr int kMostOfList = 64;
  const auto& access = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const int end =
        field->is_repeated() ? std::min(access.FieldSize(message, field), kMostOfList) : 0;
    for (int index = field->is_repeated() ? 0 : -1; index < end; ++index) {
      places.push_back({&message, field, index});
      if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
      ListPlaces(index < 0 ? *access.MutableMessage(&message, field)
                           : *access.MutableRepeatedMessage(&message, field, index),
                 places);
    }
  }
}

// The text of another field of its kind, such as an operator's type, or the same with a word
// changed.
std::string OtherText(const Place& place, const std::vector<Place>& places,
                      const std::function<size_t()>& draw,
                      const std::function<uint32_t(uint32_t)>& word) {
  std::string text = place.Text();
  if (place.field->name() == "raw_data" && text.size() >= sizeof(uint32_t)) {
    char* at = &text[draw() % (text.size() / sizeof(uint32_t)) * sizeof(uint32_t)];
    const uint32_t changed = word(LoadAt<uint32_t>(at));
    std::memcpy(at, &changed, sizeof(changed));
    return text;
  }
  std::vector<std::string> texts = {""};
  for (const Place& other : places) {
    if (other.field == place.field) texts.push_back(other.Text());
  }
  return texts[draw() % texts.size()];
}

}  // namespace

bool ChangeOnnxField(Bytes& file, const std::function<size_t()>& draw,
                     const std::function<uint32_t(uint32_t)>& word) {
  ::onnx::ModelProto model;
  std::vector<Place> places;
  if (model.ParseFromArray(file.data(), static_cast<int>(file.size()))) ListPlaces(model, places);
  if (places.empty()) return false;
  const Place place = places[draw() % places.size()];
  const auto [message, field, index] = place;
  const auto& access = *message->GetReflection();
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING && draw() % 8 != 0) {
    const std::string text = OtherText(place, places, draw, word);
    index < 0 ? access.SetString(message, field, text)
              : access.SetRepeatedString(message, field, index, text);
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64 && draw() % 8 != 0) {
    const int64_t old = index < 0 ? access.GetInt64(*message, field)
                                  : access.GetRepeatedInt64(*message, field, index);
    const int64_t number =
        draw() % 16 == 0 ? (old < 0 ? INT64_MIN : INT64_MAX) : static_cast<int32_t>(word(old));
    index < 0 ? access.SetInt64(message, field, number)
              : access.SetRepeatedInt64(message, field, index, number);
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32 && index < 0) {
    access.SetInt32(message, field, static_cast<int32_t>(draw() % 13));
  } else if (index < 0) {
    access.ClearField(message, field);
  } else {
    access.SwapElements(message, field, index, access.FieldSize(*message, field) - 1);
    if (draw() % 4 != 0) access.RemoveLast(message, field);
  }
  file = ToBytes(AsBytes(model.SerializeAsString()));
  return true;
}

}  // namespace bittrue::fuzz
