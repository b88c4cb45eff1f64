"""Keyword options. `make docs` writes this from tools/api/commands/option_table.cc."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Literal, TypeAlias, TypedDict

File: TypeAlias = str | PathLike[str]
Files: TypeAlias = File | Sequence[File]
Texts: TypeAlias = str | Sequence[str]
Progress: TypeAlias = Callable[[int, int], object]
Format: TypeAlias = Literal["html", "junit", "markdown", "csv", "model-explorer", "netron"]


class ModelOptions(TypedDict, total=False):
    # What a compiled model was made from, to name its layers or to run its CPU operators.
    source: File  # --source
    # Vela's debug database, to name the layers without --source.
    debug_db: File  # --debug-db
    # ExecuTorch's debug.json, to name the PyTorch module of each layer.
    modules: File  # --modules
    # Let `input_shapes` change sizes that a .tflite file fixes.
    resize_fixed: bool
    # Run this signature's graph in place of the main one.
    signature: str
    # How many threads to simulate on.
    threads: int  # --threads
    # The runtime to simulate, such as cmsis-nn; `bittrue arithmetics` lists them.
    arithmetic: str  # --arithmetic
    # The code that simulates: auto, reference, or such as avx2. All give the same values.
    kernels: str  # --kernels
    # A shape such as 1x224x224x3 for each input, where the model leaves sizes open.
    input_shapes: Sequence[Sequence[int]]  # --input-shape
    # Which method of an ExecuTorch program (default: forward).
    method: str  # --method
    # Which model of C source or a firmware image: its number, name or address.
    embedded: str  # --embedded
    # Each input's shape, type and place, as in 1x8x8x16,int8,region=1,offset=0.
    stream_inputs: Texts  # --stream-input
    # The same for each output.
    stream_outputs: Texts  # --stream-output
    # The file with the weights, or a program's .ptd.
    weights: File  # --weights
    # The weights' name or address in the file of --weights, or else in the model's.
    embedded_weights: str  # --embedded-weights
    # The memory region with the weights, as in 0=weights, or a region's size, as in 1=64K.
    regions: Texts  # --region
    # The NPU, such as ethos-u55-128, if the stream does not name it.
    npu: str  # --npu
    # The parameter file of a network file.
    params: File  # --params
    # Where a configuration's paths start (default: the working directory).
    root: File  # --root
    # Take one layer group, not the whole network.
    group: int  # --group
    # Run the layer groups as a pipeline, and refuse one that a board would.
    pipeline: bool  # --pipeline
    # How many frames to run; the input repeats. In verify without -i, how many to make up.
    frames: int  # --frames
    # Give frame i to object i mod N; with --pipeline, N,N,... for each group.
    execution_objects: int | Sequence[int]  # --execution-objects
    # Each input's scale, as TIDL's dataQ, with commas.
    input_q: int | Sequence[int]  # --input-q
    # How an image is prepared, as the configuration's preProcType.
    preprocess: int  # --preprocess
    # In place of the configuration's quantHistoryParam1.
    quant_history1: int  # --quant-history1
    # In place of the configuration's quantHistoryParam2.
    quant_history2: int  # --quant-history2
    # In place of the configuration's quantMargin.
    quant_margin: int  # --quant-margin
    # Compare the ranges stored in a TIDL network with those of -i, its calibration input.
    stored_ranges: bool  # --stored-ranges


class ImageOptions(TypedDict, total=False):
    # Stretch an image to the input's size.
    resize: Literal["bilinear", "nearest"]  # --resize
    # The order of colours that the model expects (default: rgb).
    channel_order: Literal["rgb", "bgr"]  # --channel-order
    # The real input is (pixel - mean) * scale. Give one value, or one per channel with commas.
    mean: float | Sequence[float]  # --mean
    # The scale in that formula.
    scale: float | Sequence[float]  # --scale


class ReportOptions(TypedDict, total=False):
    # The report files to write.
    reports: dict[Format, File]
    # False leaves the maps of differences out of to_html() and notebooks.
    maps: bool
    # Replace files that bittrue did not write, unless they are inputs.
    force: bool  # --force


class JudgingOptions(ModelOptions, ImageOptions, ReportOptions, total=False):
    # The largest difference to accept: 1 in all layers, 7=1 in layer 7, CONV_2D=1 in those.
    tolerance: float | Mapping[int | str, float] | Texts  # --tolerance
    # Exit 3 unless every layer was compared.
    require_all: bool  # --require-all
    # Do not look for the cause of a mismatch.
    no_diagnosis: bool  # --no-diagnosis


class CompareOptions(JudgingOptions, total=False):
    # Allow a match though some outputs or frames were not dumped.
    partial: bool  # --partial
    # Print how each line of each log was read.
    show_log: bool  # --show-log
    # A regular expression for the line before a tensor's values; group 1 is its index or name.
    heading: str  # --heading
    # A dump of the tensor arena, whatever its name.
    arena_dumps: Files  # --arena-dump
    # What names a tensor in the dumps: an operator's index, a tensor's index or its name.
    match: Literal["auto", "op", "tensor", "name"]  # --match
    # A second set of dumps, to compare exactly in place of the simulation.
    against: Files  # --against
    # For C7x traces against their source model: the folder, a net, or layer_info.txt.
    artifacts: File  # --artifacts


class VerifyOptions(JudgingOptions, total=False):
    # Chooses other made-up inputs, where there is no -i.
    seed: int  # --seed
    # Write the first wrong layer to this folder, with an input on which it is wrong.
    witness: File  # --witness


class CheckOptions(ReportOptions, total=False):
    # Also list where each layer runs, and how large its sums can get.
    layers: bool  # --layers
    # Also fail on these findings: a severity such as warning, or an id such as cpu-fallback.
    fail_on: Texts  # --fail-on
    # The device's TensorFlow Lite release, such as 2.4.
    runtime: str  # --runtime
    # A custom operator that the device's runtime registers, or Flex for TensorFlow's.
    custom_ops: Texts  # --custom-op
    # A shape such as 1x224x224x3 for each input, where the model leaves sizes open.
    input_shapes: Sequence[Sequence[int]]  # --input-shape
    # The size of the firmware's tensor arena, such as 128K.
    arena: int | str  # --arena
    # What runs the operators that stay on the CPU (default: tflm).
    host_runtime: Literal["tflm", "tflite"]  # --host-runtime
    # The size of the NPU's SRAM.
    sram: int | str  # --sram
    # The parameter heap's size (default: 9M).
    param_heap: int | str  # --param-heap
    # The network heap's size (default: 64M).
    network_heap: int | str  # --network-heap
    # An operator, or an output tensor's name, to keep on the CPU.
    deny: Texts  # --deny
    # The compiler's max_num_subgraphs (default: 16).
    max_subgraphs: int  # --max-subgraphs
    # What the compiler or the board printed.
    log: File  # --log
    # A folder that works on the board.
    known_good: File  # --known-good
    # The model that was compiled.
    source: File  # --model
    # Which method of an ExecuTorch program (default: forward).
    method: str  # --method
    # Which model of C source or a firmware image: its number, name or address.
    embedded: str  # --embedded
    # Each input's shape, type and place, as in 1x8x8x16,int8,region=1,offset=0.
    stream_inputs: Texts  # --stream-input
    # The same for each output.
    stream_outputs: Texts  # --stream-output
    # The file with the weights, or a program's .ptd.
    weights: File  # --weights
    # The weights' name or address in the file of --weights, or else in the model's.
    embedded_weights: str  # --embedded-weights
    # The memory region with the weights, as in 0=weights, or a region's size, as in 1=64K.
    regions: Texts  # --region
    # The NPU, such as ethos-u55-128, if the stream does not name it.
    npu: str  # --npu
    # The parameter file of a network file.
    params: File  # --params
    # Where a configuration's paths start (default: the working directory).
    root: File  # --root
    # Take one layer group, not the whole network.
    group: int  # --group
    # Run the layer groups as a pipeline, and refuse one that a board would.
    pipeline: bool  # --pipeline
    # In place of the configuration's quantMargin.
    quant_margin: int  # --quant-margin


class AccuracyOptions(ImageOptions, ReportOptions, total=False):
    # Also write the JSON report here, for --baseline.
    output: File  # --output
    # What a compiled model was made from, for its layers and scales.
    source: File  # --source
    # Raw files have the type of the quantised model's input.
    raw_is_quantised: bool  # --raw-is-quantised
    # Reset state before each frame, not each file.
    reset_state: bool  # --reset-state
    # How many threads to simulate on.
    threads: int  # --threads
    # A file's class is its folder's name.
    folder_labels: bool  # --folder-labels
    # The classes' names, one a line, in the model's order.
    classes: File  # --classes
    # Add this to every label: 1 for a background class.
    label_offset: int  # --label-offset
    # The float model's output that the labels are for.
    label_output: int  # --label-output
    # An earlier JSON report. Exit 1 if anything got worse.
    baseline: File  # --baseline
    # The fall in a layer's SQNR to accept, in dB (default: 0.5).
    tolerance: float  # --tolerance
    # The fall in top-1 to accept, in percentage points (default: 0.5).
    top1_tolerance: float  # --top1-tolerance
    # Exit 3 unless every layer of the baseline was compared.
    require_all: bool  # --require-all
    # The runtime to simulate, such as cmsis-nn; `bittrue arithmetics` lists them.
    arithmetic: str  # --arithmetic
    # The code that simulates: auto, reference, or such as avx2. All give the same values.
    kernels: str  # --kernels
    # A shape such as 1x224x224x3 for each input, where the model leaves sizes open.
    input_shapes: Sequence[Sequence[int]]  # --input-shape
    # Which method of an ExecuTorch program (default: forward).
    method: str  # --method
    # Which model of C source or a firmware image: its number, name or address.
    embedded: str  # --embedded
    # Each input's shape, type and place, as in 1x8x8x16,int8,region=1,offset=0.
    stream_inputs: Texts  # --stream-input
    # The same for each output.
    stream_outputs: Texts  # --stream-output
    # The file with the weights, or a program's .ptd.
    weights: File  # --weights
    # The weights' name or address in the file of --weights, or else in the model's.
    embedded_weights: str  # --embedded-weights
    # The memory region with the weights, as in 0=weights, or a region's size, as in 1=64K.
    regions: Texts  # --region
    # The NPU, such as ethos-u55-128, if the stream does not name it.
    npu: str  # --npu
    # Vela's debug database, to name the layers without --source.
    debug_db: File  # --debug-db
    # ExecuTorch's debug.json, to name the PyTorch module of each layer.
    modules: File  # --modules
    # Let `input_shapes` change sizes that a .tflite file fixes.
    resize_fixed: bool
    # Run this signature's graph in place of the main one.
    signature: str


class SuiteOptions(ReportOptions, total=False):
    # Judge outputs collected earlier: a folder of <case>/output_<k>.bin, or a board's log.
    results: File  # --results
    # How many cases may run at once (default: 1).
    jobs: int  # --jobs
    # Only the cases whose names contain this, or fit it with * ? [].
    filters: Texts  # --filter
    # Leave out the cases whose names do.
    exclusions: Texts  # --exclude
    # I/N: only the I-th of N parts, counted from 1.
    shard: str  # --shard
    # Record finished cases in this file, and skip those in it.
    resume: File  # --resume
    # Let a case pass though it lacks some outputs or frames.
    partial: bool  # --partial
    # Do not look for the causes of mismatches.
    no_diagnosis: bool  # --no-diagnosis
    # Simulate this runtime, and not the one that each case names.
    arithmetic: str  # --arithmetic
    # The code that simulates: auto, reference, or such as avx2. All give the same values.
    kernels: str  # --kernels
    # Your command that runs the model in {case}, and writes output_<k>.bin to {out}.
    device: str  # --device
    # Seconds after which a run is killed (default: 300).
    timeout: float  # --timeout
    # A folder that keeps what the device wrote.
    keep: File  # --keep
    # A file of known failures, which do not fail the run.
    baseline: File  # --baseline
    # Write this run's failures to such a file.
    write_baseline: File  # --write-baseline


# Those that name files or folders.
PATH_KEYWORDS = (
    "against",
    "arena_dumps",
    "artifacts",
    "baseline",
    "classes",
    "compiled",
    "debug_db",
    "dumps",
    "float_model",
    "folder",
    "inputs",
    "keep",
    "known_good",
    "labels",
    "log",
    "model",
    "modules",
    "output",
    "params",
    "results",
    "resume",
    "root",
    "source",
    "weights",
    "witness",
    "write_baseline",
)
