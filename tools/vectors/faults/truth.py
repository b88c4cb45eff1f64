"""For each kind of fault, the cause ids that describe it truly. Any other is a wrong confirmation.

The held-out kinds have their table in held_out_truth.py, so that this one gives nothing away.
"""

from .held_out_truth import HELD_OUT

PRACTICE: dict[str, set[str]] = {
    "bias-wrong-in-some-channels": {"parameter-differs"},
    "bias-rotated": {"parameter-differs"},
    "bias-scaled": {"parameter-differs"},
    "bias-missing-in-tail": {"parameter-differs"},
    "multiplier-short": {"parameter-differs"},
    "scale-of-neighbour": {"parameter-differs"},
    "shift-off": {"parameter-differs"},
    "output-zero-point-off": set(),
    "input-zero-point-off": set(),
    "upper-clamp-low": {"parameter-differs"},
    "lower-clamp-high": {"parameter-differs"},
    "outputs-shifted": set(),
    "outputs-transposed": set(),
    "outputs-of-frame-before": set(),
    "weights-reordered": set(),
    "kernel-mirrored": set(),
    "weights-sign-confused": set(),
    "one-weight-wrong": {"parameter-differs"},
    "stride-off": set(),
    "window-off": {"padding-shifted"},  # Where the odd padding is along that axis alone.
    "padding-from-image": set(),
    "padding-constant": set(),
    "sum-wraps": set(),  # Never at 16 bits.
    "sum-saturates": set(),
    "rows-not-computed": {"buffer-unwritten"},
    "column-not-computed": set(),
    "channels-not-computed": {"channel-tail"},  # Where they are the last ones.
    "table-shifted": {"parameter-differs"},
    "table-entry-wrong": {"parameter-differs"},
    "add-with-one-scale": {"parameter-differs"},
    "add-operand-dropped": set(),
    "average-divisor-off": set(),
    "average-truncated": {"rounding-truncate"},
    "maximum-starts-at-zero": set(),
    "input-scaled": {"input-differs"},
    "input-mirrored": {"input-differs"},
    "input-shifted": {"input-differs"},
}


def true_ids(set_name: str, kind: str) -> set[str]:
    return (PRACTICE if set_name == "practice" else HELD_OUT)[kind]
