"""The roundings and number formats that the rules share."""

from typing import Any

import numpy as np

from tools.tests import c7x_files as c7x

from ..graph import Array

f32 = np.float32
Numbers = Any  # A NumPy scalar or array, or a Python number.


class NoRuleError(Exception):
    """The rules do not settle this layer's values."""


def dtype_of(element_type: int) -> np.dtype[Any]:
    return np.dtype(f"<{c7x.CODES[element_type]}")


def limits(element_type: int) -> tuple[int, int]:
    info = np.iinfo(dtype_of(element_type))
    return int(info.min), int(info.max)


def is_16_bit(element_type: int) -> bool:
    return element_type in (c7x.U16, c7x.S16)


def saturate(values: Numbers, element_type: int) -> Array:
    return np.asarray(np.clip(values, *limits(element_type))).astype(np.int64)


def truncate(values: Numbers) -> Array:
    return np.asarray(np.trunc(values)).astype(np.int64)


def round_away(values: Numbers) -> Array:
    """To the nearest integer, with ties away from zero."""
    exact = np.asarray(values, np.float64)
    return truncate(exact + np.copysign(0.5, exact))


def shift_round(values: Numbers, shift: Numbers) -> Array:
    """Divides by 2^shift, with ties going up."""
    return np.asarray((values + (np.left_shift(np.int64(1), shift) >> 1)) >> shift)


def per_channel(values: Numbers) -> Array:
    return np.reshape(values, (-1, 1, 1))


def pack(values: Numbers, code: str) -> bytes:
    return np.asarray(values).astype(f"<{code}").tobytes()


def prequantized_multiplier(ratio: Numbers) -> tuple[Array, Array]:
    """The 8-bit m and the largest shift s up to 40 for which m / 2^s is about `ratio`."""
    scaled = np.multiply.outer(np.asarray(ratio, np.float64), 2.0 ** np.arange(41))
    shift = (scaled <= 255).sum(axis=-1) - 1
    return truncate(np.asarray(ratio, np.float64) * 2.0**shift + 0.5), np.asarray(shift)
