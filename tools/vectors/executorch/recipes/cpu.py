"""Float operators that often stay on the CPU, with no quantisation to hide a wrong bit."""

import torch
from torch.nn import functional

from ..recipe import Input, Net, Recipe


def _averages(_net: Net, x: torch.Tensor) -> object:
    return (
        functional.avg_pool2d(x, 3, 2, 1),
        functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        functional.avg_pool2d(x, (2, 3), (2, 3), ceil_mode=True),
        functional.avg_pool2d(x, (3, 4), (2, 3), (1, 2), ceil_mode=True),
        functional.avg_pool2d(x, 4, 3, 1, ceil_mode=True, count_include_pad=False),
        functional.avg_pool2d(x, 2, divisor_override=3),
    )


def _resizes(_net: Net, x: torch.Tensor) -> object:
    return (
        functional.interpolate(x, (7, 11), mode="bilinear", align_corners=True),
        functional.interpolate(x, (7, 11), mode="bilinear"),
        functional.interpolate(x, (2, 3), mode="bilinear"),
        functional.interpolate(x, (1, 5), mode="bilinear", align_corners=True),
        functional.interpolate(x, scale_factor=(1.7, 2.5), mode="bilinear"),
        functional.interpolate(x, (7, 11), mode="nearest"),
    )


def _arithmetic(_net: Net, a: torch.Tensor, b: torch.Tensor) -> object:
    holes = a * (a.relu() / a.relu())  # NaN in place of each negative value.
    with_nan = (holes.argmax(2), holes.argmin(1), holes.minimum(a), a.maximum(holes))
    means = (a.mean(), a.mean((0, 2)))
    return a + b, a * b, a - b, a / b, a.clamp(-0.25, 0.5), a.argmax(1), *with_nan, *means, b, b


RECIPES = {
    "cpu_averages": Recipe(
        "Padding, ceil_mode, count_include_pad and divisor_override",
        "cpu",
        lambda: Net(_averages),
        [Input((1, 2, 7, 8))],
        frames=2,
        committed=True,
    ),
    "cpu_resizes": Recipe(
        "Odd sizes and factors, with and without align_corners",
        "cpu",
        lambda: Net(_resizes),
        [Input((1, 2, 3, 5))],
        frames=2,
        committed=True,
    ),
    "cpu_resizes_channels_last": Recipe(
        "The same resizes on a channels-last batch of two",
        "cpu",
        lambda: Net(_resizes),
        [Input((2, 3, 3, 5), channels_last=True)],
    ),
    "cpu_arithmetic": Recipe(
        "Float arithmetic with broadcasts and NaN. The last two outputs are an input",
        "cpu",
        lambda: Net(_arithmetic),
        [Input((2, 3, 5)), Input((3, 1), low=0.5, high=2.0)],
        committed=True,
    ),
}
