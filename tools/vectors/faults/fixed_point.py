"""TFLite's integer rescaling, from its definition."""

import numpy as np

from ..graph import Array


def round_away(real: Array | float) -> Array:
    wide = np.asarray(real, np.float64)
    return np.asarray(np.copysign(np.floor(np.abs(wide) + 0.5), wide), np.int64)


def split(real: Array | float) -> tuple[Array, Array]:
    """The multiplier of 31 bits and the exponent."""
    fraction, exponent = np.frexp(np.asarray(real, np.float64))
    multiplier = round_away(fraction * 2.0**31)
    carry = multiplier >> 31
    multiplier, exponent = multiplier >> carry, exponent + carry
    return np.where(exponent < -31, 0, multiplier), np.where(exponent < -31, 0, exponent)


def divide_away(value: Array, divisor: Array | int) -> Array:
    """To nearest, with ties away from zero."""
    return np.asarray(np.sign(value) * ((np.abs(value) + divisor // 2) // divisor))


def wrap(value: Array, bits: int) -> Array:
    half = 1 << (bits - 1)
    return np.asarray((value + half) % (2 * half) - half)


def saturate(value: Array, bits: int) -> Array:
    half = 1 << (bits - 1)
    return np.asarray(np.clip(value, -half, half - 1))


def round_twice(value: Array, multiplier: Array, exponent: Array) -> Array:
    high = (wrap(value << np.maximum(exponent, 0), 32) * multiplier + (1 << 30)) >> 31
    return divide_away(high, 1 << np.maximum(-exponent, 0))


def round_q15(value: Array, multiplier: Array, exponent: Array) -> Array:
    """The rule of 16-bit layers with a 64-bit bias."""
    short = np.minimum((multiplier + (1 << 15)) >> 16, 32767)
    return np.asarray((value * short + (1 << (14 - exponent))) >> (15 - exponent))


def scale_by(value: Array, real: Array | float) -> Array:
    return round_twice(value, *split(real))
