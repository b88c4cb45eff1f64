"""Programs with Ethos-U delegates."""

import torch
from torch import nn
from torch.nn import functional

from ..recipe import Input, Net, Recipe

U55, U65, U85 = "ethos-u55-128", "ethos-u65-256", "ethos-u85-256"
_IMAGE = Input((1, 3, 6, 6))


def _classifier() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(4, 4, 3, stride=2, padding=1, groups=4),
        nn.ReLU6(),
        nn.Flatten(),
        nn.Linear(36, 5),
    )


def _around(cpu: nn.Module, channels: int = 4) -> Net:
    return Net(
        lambda net, x: net.last(net.cpu_part(net.first(x).relu())),
        first=nn.Conv2d(3, 4, 3, padding=1),
        cpu_part=cpu,
        last=nn.Conv2d(channels, 2, 1),
    )


def _recurrent(first: torch.Tensor) -> Net:
    def step(net: Net, x: torch.Tensor) -> torch.Tensor:
        hidden = torch.tanh(net.take(x) + net.keep(net.state))
        net.state.copy_(hidden)
        return net.give(hidden)

    return Net(step, take=nn.Linear(4, 6), keep=nn.Linear(6, 6), give=nn.Linear(6, 3), state=first)


def _counter() -> Net:
    """Calibration leaves its mark on the state, so the first value is far from 0."""

    def add_up(net: Net, x: torch.Tensor) -> torch.Tensor:
        net.state.copy_(net.state * 0.5 + x)
        return net.state + 1.0

    return Net(
        lambda net, x: net.cpu_sum(net.first(x)),
        first=nn.Linear(4, 6),
        cpu_sum=Net(add_up, state=torch.rand(1, 6)),
    )


def _several_ends() -> Net:
    def run(net: Net, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> object:
        total = net.left(a) + net.right(b)
        return total.relu(), c, total * b, net.head(total.mean((2, 3)))

    return Net(run, left=nn.Conv2d(3, 2, 1), right=nn.Conv2d(2, 2, 1), head=nn.Linear(2, 3))


def _fan_out() -> Net:
    def run(net: Net, x: torch.Tensor) -> object:
        return net.last(x) + net.cpu_part(net.first(x)).relu()

    cpu = nn.AvgPool2d(3, 1, 1)
    return Net(run, first=nn.Conv2d(3, 2, 1), cpu_part=cpu, last=nn.Conv2d(3, 2, 3, padding=1))


def _copies(_net: Net, x: torch.Tensor) -> torch.Tensor:
    turned = x.permute(0, 1, 3, 2)[:, 1:4:2].clone()
    spread = x[:, :1, :, 2:3].expand(1, 2, 6, 6)
    return torch.cat([turned, spread, x[:, 3].unsqueeze(1)], 1).reshape(1, 5, 4, 9)


def _arithmetic() -> Net:
    def run(net: Net, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x * net.gain + net.bias) * x + x

    return Net(run, gain=torch.randn(1, 4, 1, 1), bias=torch.randn(1, 4, 6, 1))


def _integers(_net: Net, a: torch.Tensor, b: torch.Tensor, mask: torch.Tensor) -> object:
    return a + b, (a > b) & mask, torch.bitwise_xor(a, b)


def _attention() -> Net:
    def run(net: Net, x: torch.Tensor) -> torch.Tensor:
        scores = torch.softmax(net.query(x) @ x.transpose(1, 2), -1)
        return net.norm(functional.gelu(scores @ x) + x)

    return Net(run, query=nn.Linear(8, 8), norm=nn.LayerNorm(8))


def _audio() -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(2, 6, 5, 2),
        nn.BatchNorm1d(6),
        nn.LeakyReLU(0.1),
        nn.Conv1d(6, 4, 3, dilation=2),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.LogSoftmax(1),
    )


def _excitation() -> Net:
    def run(net: Net, x: torch.Tensor) -> torch.Tensor:
        wide = functional.hardswish(net.first(x))
        gated = wide * torch.sigmoid(net.gate(wide.mean((2, 3), keepdim=True)))
        return torch.cat([net.up(gated), functional.interpolate(x, scale_factor=2.0)], 1)

    up = nn.ConvTranspose2d(4, 2, 2, 2)
    return Net(run, first=nn.Conv2d(3, 4, 1), gate=nn.Conv2d(4, 4, 1), up=up)


def _tokens() -> Net:
    def run(net: Net, tokens: torch.Tensor) -> torch.Tensor:
        return net.head(net.table(tokens).amax(1))

    return Net(run, table=nn.Embedding(12, 8), head=nn.Linear(8, 3))


RECIPES = {
    "float_ends_u55": Recipe("The tutorial's flow", U55, _classifier, [_IMAGE], committed=True),
    "int8_ends_u85": Recipe(
        "Further methods hold the scales of the ends",
        U85,
        _classifier,
        [_IMAGE],
        committed=True,
        integer_ends=True,
    ),
    "int16_ends_u55": Recipe(
        "16-bit activations and ends", U55, _classifier, [_IMAGE], integer_ends=True, wide=True
    ),
    "two_delegates_u55": Recipe(
        "A pool in float lies between two delegates",
        U55,
        lambda: _around(nn.AvgPool2d(3, 2, 1)),
        [_IMAGE],
        committed=True,
    ),
    "state_u55": Recipe(
        "State with no first value, which the expected bytes take as 0",
        U55,
        lambda: _recurrent(torch.zeros(1, 6)),
        [Input((1, 4))],
        frames=5,
        committed=True,
    ),
    "first_state_u85": Recipe(
        "State whose first value is in the file",
        U85,
        lambda: _recurrent(torch.rand(1, 6)),
        [Input((1, 4))],
        frames=5,
        committed=True,
        first_state=True,
    ),
    "cpu_state_u55": Recipe(
        "State with a first value, which only the CPU reads and writes",
        U55,
        _counter,
        [Input((1, 4))],
        frames=5,
        first_state=True,
    ),
    "external_data_u55": Recipe(
        "The delegates' weights and the CPU's constants lie in weights.ptd",
        U55,
        lambda: _around(_arithmetic()),
        [_IMAGE],
        committed=True,
        external=True,
    ),
    "bundled_u55": Recipe(
        "The bundle holds each frame as a test case",
        U55,
        _classifier,
        [_IMAGE],
        committed=True,
        bundled=True,
    ),
    "several_ends_u85": Recipe(
        "Three inputs and four outputs, of which one is an input",
        U85,
        _several_ends,
        [_IMAGE, Input((1, 2, 6, 6)), Input((2, 3), dtype="int32", low=-999, high=999)],
    ),
    "twin_delegates_u55": Recipe(
        "Two delegates with the same inputs and outputs, and other weights",
        U55,
        lambda: Net(
            lambda net, x: net.last(net.cpu_part(net.first(x))),
            first=nn.Conv2d(3, 3, 1),
            cpu_part=nn.AvgPool2d(3, 1, 1),
            last=nn.Conv2d(3, 3, 1),
        ),
        [_IMAGE],
        committed=True,
    ),
    "fan_out_u55": Recipe("One tensor feeds two delegates", U55, _fan_out, [_IMAGE]),
    "integer_ends_u85": Recipe(
        "Ends of int32 and bool",
        U85,
        lambda: Net(_integers),
        [
            *[Input((2, 3, 5), dtype="int32", low=-100000, high=100000)] * 2,
            Input((2, 3, 5), dtype="bool", low=0),
        ],
    ),
    "batch_u65": Recipe("A batch of two", U65, _classifier, [Input((2, 3, 6, 6))]),
    "channels_last_u85": Recipe(
        "Channels-last tensors, and cortex_m operators at the delegates' ends",
        U85,
        lambda: _around(nn.AvgPool2d(2)),
        [Input((1, 3, 6, 8), channels_last=True)],
        cortex_m_ends=True,
    ),
    "cpu_copies_u55": Recipe(
        "Copies on the CPU lie between two delegates",
        U55,
        lambda: _around(Net(_copies), channels=5),
        [_IMAGE],
    ),
    "cpu_softmax_u55": Recipe(
        "A softmax in float lies between two delegates",
        U55,
        lambda: _around(nn.Softmax(1)),
        [_IMAGE],
    ),
    "unplanned_ends_u55": Recipe(
        "The ends have no planned memory", U55, _classifier, [_IMAGE], planned_ends=False
    ),
    "audio_u55": Recipe("Convolutions in one dimension", U55, _audio, [Input((1, 2, 25))]),
    "excitation_u55": Recipe("A gate, and two ways to enlarge", U55, _excitation, [_IMAGE]),
    "excitation_16x8_u85": Recipe(
        "The same with 16-bit activations", U85, _excitation, [_IMAGE], wide=True
    ),
    "tokens_u85": Recipe(
        "An embedding", U85, _tokens, [Input((1, 5), dtype="int32", low=0, high=11)]
    ),
    "attention_u55": Recipe("Attention and LayerNorm", U55, _attention, [Input((1, 5, 8))]),
    "attention_u85": Recipe("Attention and LayerNorm", U85, _attention, [Input((1, 5, 8))]),
}
