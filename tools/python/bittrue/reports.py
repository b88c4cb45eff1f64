"""Reports. Their attributes are the fields of the command line's JSON; the main ones are typed."""

import html
import json
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

from . import _core
from .options import Format


class Record(SimpleNamespace):
    """An object of the JSON."""


class HazardRow(Record):
    kind: str
    message: str
    advice: str


class Report:
    """True only if it passed: an inconclusive report is false."""

    def __init__(self, core: _core.Report) -> None:
        self._core = core
        self.status: int = core.status()
        """The command line's exit status."""
        self.messages: tuple[str, ...] = core.messages()
        """Warnings, and why there is no verdict if there is none."""

    @property
    def passed(self) -> bool:
        return self.status == 0

    def __bool__(self) -> bool:
        return self.passed

    def to_json(self) -> str:
        return self._core.json()

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self.to_json())
        return fields

    def to_html(self) -> str:
        return self.render("html")

    def render(self, format: Format) -> str:
        """The text of a report file."""
        return self._core.render(format)

    def __str__(self) -> str:
        text = self._core.text()
        return text + "".join(f"{line}\n" for line in self.messages if line not in text)

    def __repr__(self) -> str:
        return str(self).rstrip()

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style and script stay out of the notebook.
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.to_html())}" '
            'style="width: 100%; height: 40em; border: 0; resize: vertical"></iframe>'
        )

    @cached_property
    def _fields(self) -> dict[str, Any]:
        record: Record = json.loads(self.to_json(), object_hook=lambda fields: Record(**fields))
        return vars(record)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._fields})

    if not TYPE_CHECKING:  # A checker should know only the declared fields.

        def __getattr__(self, name: str) -> object:
            if name.startswith("_") or name not in self._fields:
                raise AttributeError(f"a {type(self).__name__} has no field {name!r}")
            return self._fields[name]


class TensorRow(Record):
    index: int
    op: str
    tensor: int
    name: str
    dtype: str
    shape: list[int]
    basis: str


class Witness(Record):
    layer: int
    parameter: str | None
    coordinates: list[int]
    expected: float
    actual: float


class Proof(Record):
    standing: Literal["proved", "tested", "wrong"]
    how: str | None
    judged_with: int | None
    bound: float
    witness: Witness | None


class Noise(Record):
    standing: Literal["within", "beyond", "fused", "on-cpu", "not-judged"]
    rms: float | None
    error: float | None
    allowance: float | None
    used: float | None
    saturated: float | None


class ComparedLayer(TensorRow):
    proof: Proof
    """Only from `verify`, for a layer that it compared."""
    noise: Noise
    """Only from `verify` of a C7x net."""
    elements: int
    compared: int
    errors: int | None
    max_abs: float | None
    isolated_errors: int | None
    unmodelled: int


class Coverage(Record):
    layers: int
    of_layers: int
    elements: int
    of_elements: int


class ProofCounts(Record):
    proved: int
    tested: int
    wrong: int
    not_compared: int


class Cause(Record):
    id: str
    layers: list[int]
    confirmed: bool
    summary: str
    advice: str
    hints: list[str]
    alternatives: list[str]
    runtimes: list[str]


class Side(Record):
    dumps: list[str]
    arithmetics: list[str]


class UnusedFile(Record):
    file: str
    reason: str
    use: Literal["noise", "unread"]


class Gap(Record):
    tensor: int
    frame: int
    first_element: int
    elements: int
    file: str
    line: int


class AccountItem(Record):
    use: Literal["used", "noise", "unread"]
    file: str
    line: int | None
    last_line: int | None
    reason: str | None
    tensor: int | None
    first_frame: int | None
    frames: int


class DeviceFailure(Record):
    file: str
    line: int | None
    text: str


class LogLine(Record):
    line: int
    reading: str
    text: str


class Transcript(Record):
    file: str
    lines: list[LogLine]


class Account(Record):
    items: list[AccountItem]
    noise_lines: int
    failures: list[DeviceFailure]
    logs: list[Transcript]
    """Present only with `show_log`, where there was a log."""


class ComparisonReport(Report):
    verdict: Literal["match", "mismatch", "inconclusive"]
    inconclusive_reason: str | None
    frames: int
    first_mismatch: ComparedLayer | None
    coverage: Coverage
    proofs: ProofCounts
    """Only from `verify`, where the models are compared to the bit."""
    layers: list[ComparedLayer]
    faulty_layers: list[int]
    runtimes: list[str]
    causes: list[Cause]
    sides: list[Side]
    account: Account
    unused_files: list[UnusedFile]
    gaps: list[Gap]
    device_is_assumed: bool
    hazards: list[HazardRow]
    warnings: list[str]
    notes: list[str]


class Finding(Record):
    id: str
    severity: Literal["error", "warning", "note"]
    layer: int | None
    message: str
    advice: str
    raised_from: Literal["warning", "note"]
    """Only if `fail_on` made it an error."""


class Placement(Record):
    layer: int
    op: str
    unit: str
    reason: str | None


class CheckReport(Report):
    verdict: Literal["pass", "fail", "inconclusive"]
    target: str
    findings: list[Finding]
    subgraphs: int
    placement: list[Placement]
    unchecked: list[str]


class Loss(Record):
    sqnr_db: float
    cosine: float
    max_error: float
    saturated: float | None
    range_used: float | None


class LossCause(Record):
    id: str
    description: str
    cure: str
    cured_sqnr_db: float


class OutputGain(Record):
    output: int
    gain_db: float
    sqnr_db: float
    sqnr_db_if_exact: float
    agreement: float | None
    agreement_if_exact: float | None


class EarlierLayer(Record):
    sqnr_db: float | None
    isolated_sqnr_db: float | None
    range: list[float] | None
    weight_scales: int | None


class MeasuredLayer(TensorRow):
    label: str
    cumulative: Loss | None
    isolated: Loss | None
    finding: str | None
    range: list[float] | None
    float_range: list[float] | None
    weight_scales: int | None
    baseline: EarlierLayer | None
    examined: bool
    cause: LossCause | None
    if_exact: list[OutputGain]


class RankedRow(Record):
    index: int
    op: str
    tensor: int


class TopShares(Record):
    top1: float
    top5: float | None


class EarlierOutput(Record):
    trend: Literal["worse", "mixed", "same", "better"]
    sqnr_db: float | None
    agreement: float | None
    accuracy: float | None


class MeasuredOutput(Record):
    baseline: EarlierOutput | None
    agreement: TopShares | None
    float_accuracy: TopShares | None
    accuracy: TopShares | None


class AccuracyReport(Report):
    verdict: Literal["measured", "no-worse", "worse", "inconclusive"]
    summary: str
    frames: int
    sampled_frames: int
    ranking: list[int]
    worst: list[RankedRow]
    inputs: list[MeasuredLayer]
    layers: list[MeasuredLayer]
    outputs: list[MeasuredOutput]
    hazards: list[HazardRow]
    warnings: list[str]
    notes: list[str]


class CaseResult(Record):
    name: str
    outcome: Literal["passed", "failed", "no-verdict", "unreadable"]
    message: str
    errors: int | None
    causes: list[Cause]
    known: bool


class SuiteSummary(Record):
    cases: int
    passed: int
    failed: int
    new_failures: int
    no_verdict: int
    unreadable: int


class SuiteReport(Report):
    verdict: Literal["match", "mismatch", "inconclusive"]
    summary: SuiteSummary
    cases: list[CaseResult]
    runtimes: list[str]
    notes: list[str]
