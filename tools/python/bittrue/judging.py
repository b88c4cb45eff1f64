"""The commands that judge. A mismatch is a report; what prevents one is an exception."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _cluster, _core
from .errors import InputError
from .graph import Array
from .model import Model, as_arrays, options_of
from .options import (
    AccuracyOptions,
    CheckOptions,
    CompareOptions,
    File,
    Progress,
    SuiteOptions,
    VerifyOptions,
)
from .reports import AccuracyReport, CheckReport, ComparisonReport, SuiteReport

if TYPE_CHECKING:
    from distributed import Client

AnyModel: TypeAlias = File | bytes | Model
# A file or an array; or one for each of several inputs.
Inputs: TypeAlias = File | Array | Sequence[File] | Sequence[Array]
# Files and folders; or arrays by layer index, (index, output), tensor name or dump name.
Dumps: TypeAlias = File | Iterable[File] | Mapping[Any, ArrayLike]


def _is_file(value: object) -> bool:
    return isinstance(value, str | PathLike)


def _request(
    model: AnyModel, inputs: Inputs | None, options: Mapping[str, Any], taken: type
) -> dict[str, Any]:
    request = options_of(model, {"maps": True, **options}, taken)
    if inputs is not None:
        each: list[Any] = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        request["inputs"] = [value for value in each if _is_file(value)]
        request["input_arrays"] = as_arrays(value for value in each if not _is_file(value))
    return request


def _tolerances(tolerance: object) -> object:
    if isinstance(tolerance, Mapping):
        return [f"{layers}={limit}" for layers, limit in tolerance.items()]
    return str(tolerance) if isinstance(tolerance, int | float | np.number) else tolerance


def _parts(
    client: "Client | None",
    run_part: Callable[[dict[str, Any], int, int], bytes],
    request: dict[str, Any],
    progress: Progress | None,
) -> Callable[[], list[bytes]] | None:
    if client is None:
        return None
    count = _cluster.count_parts(client)
    work = partial(run_part, _cluster.with_absolute_paths(request))
    return partial(_cluster.run_parts, client, work, [(k, count) for k in range(count)], progress)


def compare(
    model: AnyModel,
    dumps: Dumps = (),
    inputs: Inputs | None = None,
    *,
    progress: Progress | None = None,
    **options: Unpack[CompareOptions],
) -> ComparisonReport:
    """Compares a device's values with the simulation of `inputs`, and diagnoses a mismatch."""
    request = _request(model, inputs, options, CompareOptions)
    request["tolerance"] = _tolerances(request.get("tolerance"))
    if isinstance(dumps, Mapping):
        if not dumps:
            raise InputError("expected at least one array to compare, found none")
        request["dump_arrays"] = dict(zip(dumps, as_arrays(dumps.values()), strict=True))
    elif isinstance(dumps, np.ndarray):
        raise TypeError("an array needs a key that says what it is, such as {'output_0': array}")
    else:
        request["dumps"] = [dumps] if isinstance(dumps, str | PathLike) else list(dumps)
    return ComparisonReport(_core.compare(request, progress, None))


def verify(
    model: AnyModel,
    compiled: File,
    inputs: Inputs | None = None,
    *,
    progress: Progress | None = None,
    **options: Unpack[VerifyOptions],
) -> ComparisonReport:
    """Compares a compiled model with its source. Given no inputs, it makes its own."""
    request = _request(model, inputs, {**options, "compiled": compiled}, VerifyOptions)
    request["tolerance"] = _tolerances(request.get("tolerance"))
    return ComparisonReport(_core.verify(request, progress, None))


def check(
    model: File | Model, target: str | None = None, **options: Unpack[CheckOptions]
) -> CheckReport:
    """Finds what will go wrong on a target, without running the model."""
    return CheckReport(_core.check(options_of(model, {**options, "target": target}, CheckOptions)))


def _accuracy_part(request: dict[str, Any], index: int, count: int) -> bytes:
    return _core.accuracy_part(request, index, count)


def accuracy(
    float_model: File,
    quantised: AnyModel,
    data: Inputs,
    labels: File | ArrayLike | None = None,
    *,
    client: "Client | None" = None,
    progress: Progress | None = None,
    **options: Unpack[AccuracyOptions],
) -> AccuracyReport:
    """Measures what quantisation loses in each layer, here or on a Dask `client`'s workers.

    `data` has a folder, a file or stacked frames for each input of the float model.
    """
    request = _request(quantised, data, {**options, "float_model": float_model}, AccuracyOptions)
    if labels is None or _is_file(labels):
        request["labels"] = labels
    else:
        values = np.asarray(labels)
        if values.dtype.kind not in "iu" or values.size == 0:
            raise InputError(f"expected integer labels, found {values.size} of {values.dtype}")
        request["label_values"] = values.ravel().tolist()
    parts = _parts(client, _accuracy_part, request, progress)
    return AccuracyReport(_core.accuracy(request, progress, parts))


def _suite_part(request: dict[str, Any], index: int, count: int) -> bytes:
    return _core.suite_part(request, index, count)


def run_suite(
    folder: File,
    *,
    client: "Client | None" = None,
    progress: Progress | None = None,
    **options: Unpack[SuiteOptions],
) -> SuiteReport:
    """Runs a conformance suite, here or on a Dask `client`'s workers."""
    # Messages name files, and should be the same wherever a case runs.
    request = _cluster.with_absolute_paths({**options, "folder": folder})
    parts = _parts(client, _suite_part, request, progress)
    return SuiteReport(_core.run_suite(request, progress, parts))
