"""Keeps what a vendor's tool prints from C++ out of a check's own report."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def captured() -> Iterator[int]:
    """Gives the file descriptor of the log."""
    sys.stdout.flush()
    log = os.memfd_create("log")
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    for stream in saved:
        os.dup2(log, stream)
    try:
        yield log
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)
        os.close(log)
