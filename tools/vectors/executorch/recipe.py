"""What to export, and how."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from ..graph import Shape

ON_CPU = "cpu"  # A layer whose name starts so is neither quantised nor delegated.


class Net(torch.nn.Module):  # type: ignore[misc]
    """A function as a module. It gets the module first, with the layers and buffers given here."""

    def __init__(self, function: Callable[..., Any], **parts: object) -> None:
        super().__init__()
        self.function = function
        for name, part in parts.items():
            if isinstance(part, torch.Tensor):
                self.register_buffer(name, part)
            else:
                self.add_module(name, part)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor | tuple[torch.Tensor, ...]:
        return self.function(self, *inputs)


class Input(NamedTuple):
    shape: Shape
    channels_last: bool = False
    dtype: str = "float32"
    low: float = -1.0
    high: float = 1.0

    def draw(self) -> torch.Tensor:
        if self.dtype == "float32":
            values = torch.rand(self.shape) * (self.high - self.low) + self.low
        else:
            values = torch.randint(int(self.low), int(self.high) + 1, self.shape)
        layout = torch.channels_last if self.channels_last else torch.contiguous_format
        return values.to(getattr(torch, self.dtype)).contiguous(memory_format=layout)


@dataclass(frozen=True)
class Recipe:
    note: str
    target: str  # An Ethos-U, a Cortex-M for that backend alone, or "cpu" for no quantisation.
    net: Callable[[], torch.nn.Module]
    inputs: list[Input]
    frames: int = 3
    committed: bool = False  # It is one of vectors/executorch/.
    integer_ends: bool = False  # QuantizeInputs and QuantizeOutputs, on all ends.
    wide: bool = False  # Activations of 16 bits.
    cortex_m_ends: bool = False
    explicit_layout: bool = False  # The Cortex-M backend's _nhwc operators.
    first_state: bool = False  # The file holds each buffer's first value.
    external: bool = False  # Constants and weights lie in a .ptd.
    bundled: bool = False
    planned_ends: bool = True  # Otherwise the application supplies their memory.
