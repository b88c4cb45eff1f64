#include "base/limits.h"
#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

void ReadSettings(ByteSpan custom_options, Detection& layer) {
  std::map<std::string, double> options = ReadCustomOptions(custom_options);
  options.try_emplace("detections_per_class", 100);
  const auto real = [&](const std::string& key) { return static_cast<float>(options[key]); };
  const auto count = [&](const std::string& key) {
    Require(options[key] >= 1 && options[key] <= INT32_MAX,
            "expected a positive count as the option {}, found {}", key, options[key]);
    return static_cast<int>(options[key]);
  };
  layer.classes = count("num_classes");
  layer.code_scales = {real("y_scale"), real("x_scale"), real("h_scale"), real("w_scale")};
  layer.score_threshold = real("nms_score_threshold");
  layer.overlap_threshold = real("nms_iou_threshold");
  layer.max_detections = count("max_detections");
  layer.classes_per_detection = count("max_classes_per_detection");
  layer.suppress_per_class = options["use_regular_nms"] != 0;
  if (layer.suppress_per_class) layer.detections_per_class = count("detections_per_class");
}

}  // namespace

Detection DescribeDetection(Op& op) {
  op.RequireInputCount(3, 3);
  op.RequireRank(0, 3);
  op.RequireRank(1, 3);
  const Shape& codes = op.In(0).shape;
  const Shape& scores = op.In(1).shape;
  Detection layer{.anchors = codes[1], .code_size = codes[2], .score_columns = scores[2]};
  ReadSettings(op.stored().custom_options, layer);
  Require(codes[0] == 1 && scores[0] == 1 && scores[1] == layer.anchors && layer.code_size >= 4 &&
              op.In(2).shape == Shape{layer.anchors, 4} &&
              Range{0, 1}.Contains(layer.score_columns - layer.classes),
          "boxes of {}, scores of {} and anchors of {} do not fit {} classes", ToString(codes),
          ToString(scores), ToString(op.In(2).shape), layer.classes);
  for (int i = 0; i < 3; ++i) {
    layer.encodings[i].type = op.In(i).type;
    if (op.In(i).type == ElementType::kFloat32) continue;
    op.SupportType(op.In(i), ElementType::kUint8);
    layer.encodings[i].affine = PerTensor(op.In(i));
  }
  const int64_t slots = layer.slots();
  const std::array<Integers, 4> shapes = {{{1, slots, 4}, {1, slots}, {1, slots}, {1}}};
  for (int i = 0; i < 4; ++i) {
    op.SupportType(op.Out(i), ElementType::kFloat32);
    op.SetShape(CheckedShape(shapes[i]), i);
  }
  // Each candidate may be compared with every box that is kept.
  const double kept = std::min(
      layer.anchors, layer.suppress_per_class ? layer.detections_per_class : layer.max_detections);
  op.program().CountWork(kept * layer.anchors * (layer.suppress_per_class ? layer.classes : 1) *
                         limits::kTapWork);
  return layer;
}

OperatorTable DetectionOperators() {
  return {{"CUSTOM:TFLite_Detection_PostProcess", [](Op& op) { op.Emit(DescribeDetection(op)); }}};
}

}  // namespace bittrue::graph
