"""A case's raw files, whose frames are joined. It needs NumPy alone."""

from pathlib import Path

import numpy as np

from .graph import Array


def write_frames(folder: Path, inputs: list[Array], expected: list[Array]) -> None:
    for stem, arrays in (("input", inputs), ("expected", expected)):
        for k, values in enumerate(arrays):
            little_endian = values.astype(values.dtype.newbyteorder("<"))
            (folder / f"{stem}_{k}.bin").write_bytes(little_endian.tobytes())


def first_difference(expected: Array, content: bytes, tolerance: float) -> str | None:
    if len(content) != expected.nbytes:
        return f"expected {expected.nbytes} bytes, shape {expected.shape[1:]}, got {len(content)}"
    actual = np.frombuffer(content, expected.dtype).reshape(expected.shape)
    if tolerance:
        wrong = ~(np.abs(actual.astype(float) - expected) <= tolerance)
    else:
        bits = f"u{expected.itemsize}"  # Tells -0.0 from 0.0, and lets NaN equal itself.
        wrong = actual.view(bits) != expected.view(bits)
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"frame {first[0]} at {list(first[1:])}: expected {expected[first]!s}, "
        f"got {actual[first]!s} ({np.count_nonzero(wrong)} of {wrong.size} differ)"
    )
