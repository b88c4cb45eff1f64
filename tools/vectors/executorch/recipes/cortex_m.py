"""Programs of the Cortex-M backend, which together have each of its operators.

The oracle refuses a frame with a tie. So each average here is of an odd number of cells, which
cannot give one.
"""

import torch
from torch import nn
from torch.nn import functional

from ..recipe import Input, Net, Recipe

HELIUM, DSP = "cortex-m55", "cortex-m4"
_SMALL = Input((1, 4, 3, 5), channels_last=True)
_POSITIVE = _SMALL._replace(low=0.5, high=2.0)


def _windows() -> Net:
    def run(net: Net, x: torch.Tensor) -> object:
        wide = net.depthwise(net.conv(x).relu())
        padded = functional.pad(wide, (1, 0, 2, 1))
        return (
            net.transposed(functional.max_pool2d(padded, 3, 2, 1)),
            functional.avg_pool2d(wide, 5, 2, 2, count_include_pad=False),
            functional.avg_pool2d(wide, 3, 2, 1),
            net.dilated(wide),
        )

    return Net(
        run,
        conv=nn.Conv2d(3, 3, (3, 2), (1, 2), (1, 0)),
        depthwise=nn.Conv2d(3, 6, 3, padding=1, groups=3),
        transposed=nn.ConvTranspose2d(6, 2, 3, 2, 1),
        dilated=nn.Conv2d(6, 2, 3, dilation=2, bias=False),
    )


def _elementwise(_net: Net, a: torch.Tensor, b: torch.Tensor, row: torch.Tensor) -> object:
    total, product = a + b, a * b
    return (
        (total + row).relu(),
        product * row,
        a - b,
        a / b,
        torch.sigmoid(total),
        torch.tanh(product),
    )


def _extremes(_net: Net, a: torch.Tensor, b: torch.Tensor) -> object:
    """Not for channels-last tensors. There the result is declared contiguous, and the stand-in
    reorders it while the kernel does not.
    """
    total, product = a + b, a * b
    return torch.minimum(total, product), torch.maximum(total, product)


def _matrices() -> Net:
    def run(net: Net, x: torch.Tensor, y: torch.Tensor) -> object:
        rows = net.second(net.first(x).relu())
        product = torch.bmm(rows, y)
        return torch.softmax(product, -1), product.permute(2, 0, 1)

    return Net(run, first=nn.Linear(7, 9), second=nn.Linear(9, 4, bias=False))


def _max_pools(_net: Net, x: torch.Tensor) -> object:
    return functional.max_pool2d(x, 2, 2, ceil_mode=True), functional.max_pool2d(x, (2, 3), 1, 1)


_MATRICES = [Input((2, 3, 7)), Input((2, 4, 5), low=-8, high=8)]

RECIPES = {
    "cortex_m_windows": Recipe(
        "Convolutions, pools and padding",
        HELIUM,
        _windows,
        [Input((1, 3, 7, 10), channels_last=True)],
        frames=2,
        committed=True,
    ),
    "cortex_m_windows_nhwc": Recipe(
        "Convolutions, pools and padding, in their _nhwc forms",
        DSP,
        _windows,
        [Input((1, 3, 7, 10))],
        frames=2,
        committed=True,
        explicit_layout=True,
    ),
    "cortex_m_elementwise": Recipe(
        "Elementwise operators and tables, with broadcasts of a value per channel",
        HELIUM,
        lambda: Net(_elementwise),
        [_SMALL, _POSITIVE, Input((1, 4, 1, 1), channels_last=True)],
        frames=2,
        committed=True,
    ),
    "cortex_m_extremes": Recipe(
        "A minimum and a maximum",
        DSP,
        lambda: Net(_extremes),
        [Input((3, 7)), Input((3, 7), low=-2, high=2)],
        frames=2,
        committed=True,
    ),
    "cortex_m_matrices_helium": Recipe(
        "Linear layers with a kernel_sum, a product, a softmax and a transpose",
        HELIUM,
        _matrices,
        _MATRICES,
        committed=True,
    ),
    "cortex_m_matrices_dsp": Recipe(
        "Linear layers with a bias, a product, a softmax and a transpose",
        DSP,
        _matrices,
        _MATRICES,
        committed=True,
    ),
    "cortex_m_div_int16": Recipe(
        "A division in 16 bits",
        HELIUM,
        lambda: Net(lambda _, a, b: a / b),
        [Input((3, 11)), Input((3, 11), low=0.5, high=2.0)],
        wide=True,
    ),
    "cortex_m_hardswish": Recipe(
        "A grouped convolution, and a hard swish whose product has a zero point outside int8",
        HELIUM,
        lambda: nn.Sequential(nn.Conv2d(4, 6, 1, groups=2), nn.Hardswish()),
        [_SMALL],
        committed=True,
    ),
    "cortex_m_max_pools": Recipe(
        "A batch of two. The pool with ceil_mode stays in float",
        DSP,
        lambda: Net(_max_pools),
        [Input((2, 3, 5, 7), channels_last=True)],
    ),
}
