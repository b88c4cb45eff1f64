"""For each kind of fault, the cause ids that describe it truly. Any other is a wrong confirmation.

The held-out kinds have their table in held_out_truth.py, so that this one gives nothing away.
"""

from .held_out_truth import HELD_OUT

PRACTICE: dict[str, set[str]] = {
    "bias-wrong-in-some-channels": {"bias-differs"},
    "bias-rotated": {"bias-differs"},
    "bias-scaled": {"bias-differs"},
    "bias-missing-in-tail": {"bias-differs"},
    "multiplier-short": {"multiplier-short", "multiplier-differs"},
    "scale-of-neighbour": {"multiplier-differs"},
    "shift-off": {"multiplier-differs"},
    "output-zero-point-off": {"zero-point-differs"},
    "input-zero-point-off": {"zero-point-differs"},
    "upper-clamp-low": {"clamp-differs"},
    "lower-clamp-high": {"clamp-differs"},
    "outputs-shifted": {"output-moved"},
    "outputs-transposed": {"output-transposed"},
    "outputs-of-frame-before": {"output-stale", "input-differs"},
    "weights-reordered": {"weights-reordered"},
    "kernel-mirrored": {"weights-reordered"},
    "weights-sign-confused": {"weights-misread"},
    "one-weight-wrong": {"weight-differs"},
    "stride-off": {"window-differs"},
    "window-off": {"window-differs", "padding-shifted"},
    "padding-from-image": {"padding-differs"},
    "padding-constant": {"padding-differs", "padding-value"},
    "sum-wraps": {"accumulator-overflow"},
    "sum-saturates": {"accumulator-overflow"},
    "rows-not-computed": {"outputs-skipped", "buffer-unwritten"},
    "column-not-computed": {"outputs-skipped"},
    "channels-not-computed": {"outputs-skipped", "channel-tail"},
    "table-shifted": {"table-differs"},
    "table-entry-wrong": {"table-differs"},
    "add-with-one-scale": {"operands-differ"},
    "add-operand-dropped": {"operands-differ"},
    "average-divisor-off": {"pooling-differs"},
    "average-truncated": {"rounding-truncate", "rounding-towards-zero"},
    "maximum-starts-at-zero": {"pooling-differs", "clamp-differs"},
    "input-scaled": {"input-differs"},
    "input-mirrored": {"input-differs"},
    "input-shifted": {"input-differs"},
}


def true_ids(set_name: str, kind: str) -> set[str]:
    return (PRACTICE if set_name == "practice" else HELD_OUT)[kind]
