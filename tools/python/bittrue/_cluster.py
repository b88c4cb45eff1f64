"""Hands the parts of a job to Dask, which reruns those of a worker that dies."""

import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .options import PATH_KEYWORDS, Progress

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")

_PARTS_PER_THREAD = 4


def with_absolute_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    """A worker has a working directory of its own."""
    moved = dict(options)
    for name in PATH_KEYWORDS:
        value = moved.get(name)
        if isinstance(value, list):
            moved[name] = [Path(file).absolute() for file in value]
        elif value and not (name == "model" and "content" in moved):
            moved[name] = Path(value).absolute()
    return moved


def count_parts(client: "Client") -> int:
    threads: int = sum(client.nthreads().values())
    return _PARTS_PER_THREAD * max(threads, 2)


def run_parts(
    client: "Client",
    work: Callable[..., Result],
    arguments: Sequence[tuple[object, ...]],
    progress: Progress | None,
) -> list[Result]:
    """work(*each) for each of `arguments`, in order."""
    from distributed import as_completed

    # A task's result, unlike scattered data, is made again if it is lost. No task is pure, since
    # files may have changed since the last call.
    shared = client.submit(copy.copy, partial(work), pure=False)
    futures = [client.submit(operator.call, shared, *each, pure=False) for each in arguments]
    try:
        results = {}
        for future, result in as_completed(futures, loop=client.loop, with_results=True):
            results[future] = result
            if progress is not None:
                progress(len(results), len(futures))
        return [results[future] for future in futures]
    finally:
        client.cancel([*futures, shared])
