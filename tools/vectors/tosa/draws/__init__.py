"""Random operators of the integer profile, with its extensions int16, int4 and doubleround."""

from ...child import RefusedError
from ..sketch import Sketch, UnfitError
from . import moves, values, windows

DRAWS = windows.DRAWS | values.DRAWS | moves.DRAWS
_ATTEMPTS = 100
# These have the most ways to go wrong.
_OFTEN = [*windows.DRAWS, "CONV2D", "DEPTHWISE_CONV2D", "RESCALE", "MUL", "ADD", "TABLE"]


def any_kind(sketch: Sketch) -> str:
    return sketch.pick([*DRAWS, *_OFTEN, *_OFTEN])


def grow(sketch: Sketch, kind: str) -> None:
    """Adds that operator, after any that convert its operands."""
    count = len(sketch.operators)
    for _ in range(_ATTEMPTS):
        try:
            return DRAWS[kind](sketch, kind)
        except RefusedError as error:
            if "UNPREDICTABLE" not in str(error):
                raise RuntimeError(f"an illegal {kind} was drawn: {error.printed}") from error
        except UnfitError:
            pass
        del sketch.operators[count:]
    raise RuntimeError(f"no {kind} has a predictable result")
