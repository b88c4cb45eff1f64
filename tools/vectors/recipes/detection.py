"""The detection post-process: box decoding and non-maximum suppression."""

import numpy as np

from ..graph import Array, Operator, Quant, Tensor
from ..model_builder import ModelBuilder, constant
from .recipe import Recipe, variants

_GRID = 3
_ANCHORS_PER_CELL = 4


def _stored(real: Array, dtype: str, quant: Quant) -> tuple[Array, Quant | None]:
    if dtype == "float32":
        return real.astype(dtype), None
    return np.clip(np.round(real / quant.scale) + quant.zero_point, 0, 255).astype(dtype), quant


def _input(s: ModelBuilder, real: Array, dtype: str, quant: Quant) -> Tensor:
    tensor = s.input(dtype, real.shape[1:])
    tensor.frames, tensor.quant = _stored(real, dtype, quant)
    return tensor


def _post_process(s: ModelBuilder, kind: str, dtype: str) -> None:
    # Boxes overlap within a grid cell and never across cells. Each cell has a score above the
    # threshold, so there are enough detections to fill every output slot.
    cells = (np.indices((_GRID, _GRID)).reshape(2, -1).T + 0.5) / _GRID
    centres = np.repeat(cells, _ANCHORS_PER_CELL, axis=0)
    boxes, frames = len(centres), s.model.frame_count
    anchors = np.hstack([centres, s.rng.uniform(0.14, 0.19, (boxes, 2))])
    encodings = s.rng.uniform(-1.2, 1.2, (frames, 1, boxes, 4))
    classes, regular = s.integer(2, 5), s.flag("regular")
    scores = s.rng.uniform(0, 0.99, (frames, 1, boxes, classes + s.integer(0, 1)))
    scores[:, :, ::_ANCHORS_PER_CELL, -1] = s.rng.uniform(0.5, 0.99, (frames, 1, len(cells)))
    if s.flag("tied", 0.4):
        scores = np.floor(scores * 8) / 8

    anchor_values, anchor_quant = _stored(anchors, dtype, Quant(1 / 255))
    inputs: list[Tensor | None] = [
        _input(s, encodings, dtype, Quant(0.011, 125)),
        _input(s, scores, dtype, Quant(1 / 256)),
        constant(anchor_values, dtype, anchor_quant),
    ]
    per_detection = s.pick("classes_per_detection", [1, 1, 2])
    options: dict[str, object] = {
        "max_detections": s.integer(4, len(cells)),
        # Regular suppression fills only one slot per detection.
        "max_classes_per_detection": 1 if regular else per_detection,
        "detections_per_class": s.integer(len(cells), 20),
        "use_regular_nms": regular,
        "nms_score_threshold": s.real(0.05, 0.45),
        "nms_iou_threshold": s.real(0.3, 0.7),
        "num_classes": classes,
        "y_scale": 10.0,
        "x_scale": 9.0,
        "h_scale": 5.0,
        "w_scale": 6.0,
    }
    outputs = [Tensor("float32") for _ in range(4)]
    s.graph.operators.append(Operator("TFLite_Detection_PostProcess", inputs, outputs, options))
    s.model.tolerance = 1e-5


RECIPES = [
    Recipe(
        "DETECTION_POSTPROCESS",
        _post_process,
        ("uint8", "float32"),
        [
            *variants("uint8 float32", regular={"regular": True, "tied": False}),
            *variants(
                "uint8",
                tied={"regular": False, "tied": True, "classes_per_detection": 1},
                regular_tied={"regular": True, "tied": True},
                two_classes={"regular": False, "tied": False, "classes_per_detection": 2},
            ),
        ],
        plain={"regular": False, "tied": False, "classes_per_detection": 1},
    )
]
