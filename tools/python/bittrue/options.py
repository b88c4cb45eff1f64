"""Keyword options. Each is the command line's flag of about the same name."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Literal, TypeAlias, TypedDict

File: TypeAlias = str | PathLike[str]
Files: TypeAlias = File | Sequence[File]
Texts: TypeAlias = str | Sequence[str]
Progress: TypeAlias = Callable[[int, int], object]
Format: TypeAlias = Literal["html", "junit", "markdown", "csv", "model-explorer", "netron"]


class ModelOptions(TypedDict, total=False):
    arithmetic: str
    kernels: str
    threads: int
    source: File
    debug_db: File
    input_shapes: Sequence[Sequence[int]]
    resize_fixed: bool  # `input_shapes` may change sizes that a .tflite file fixes.
    signature: str  # Runs this signature's graph in place of the main one.
    embedded: str  # Of the models in C source or a firmware image: a number, name or address.
    # For a bare Ethos-U command stream:
    npu: str
    weights: File
    embedded_weights: str
    regions: Texts
    stream_inputs: Texts
    stream_outputs: Texts
    # For TIDL:
    params: File
    root: File
    group: int
    pipeline: bool
    frames: int
    preprocess: int
    input_q: int | Sequence[int]
    execution_objects: int | Sequence[int]
    quant_history1: int
    quant_history2: int
    quant_margin: int
    stored_ranges: bool


class ImageOptions(TypedDict, total=False):
    resize: Literal["bilinear", "nearest"]
    channel_order: Literal["rgb", "bgr"]
    mean: float | Sequence[float]
    scale: float | Sequence[float]


class ReportOptions(TypedDict, total=False):
    reports: dict[Format, File]  # Files to write.
    maps: bool  # False leaves the maps of differences out of to_html() and notebooks.
    force: bool  # Lets any output replace a file that bittrue did not write.


class JudgingOptions(ModelOptions, ImageOptions, ReportOptions, total=False):
    tolerance: float | Mapping[int | str, float] | Texts  # By layer index or operator: {7: 1}.
    require_all: bool
    no_diagnosis: bool


class CompareOptions(JudgingOptions, total=False):
    arena_dumps: Files
    against: Files
    artifacts: File
    heading: str
    match: Literal["auto", "op", "tensor", "name"]
    partial: bool
    show_log: bool


class VerifyOptions(JudgingOptions, total=False):
    seed: int


class CheckOptions(ModelOptions, ReportOptions, total=False):
    runtime: str
    layers: bool
    arena: int | str
    sram: int | str
    param_heap: int | str
    network_heap: int | str
    log: File
    known_good: File
    deny: Texts
    max_subgraphs: int


class AccuracyOptions(ModelOptions, ImageOptions, ReportOptions, total=False):
    raw_is_quantised: bool
    reset_state: bool
    classes: File
    folder_labels: bool
    label_offset: int
    label_output: int
    baseline: File
    output: File
    tolerance: float
    top1_tolerance: float
    require_all: bool


class SuiteOptions(ReportOptions, total=False):
    device: str
    timeout: float
    keep: File
    results: File
    filters: Texts
    exclusions: Texts
    shard: str
    resume: File
    jobs: int
    arithmetic: str
    kernels: str
    no_diagnosis: bool
    baseline: File
    write_baseline: File
    partial: bool
