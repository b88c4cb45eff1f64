"""Injects faults into a NumPy model of real networks, and scores bittrue's diagnosis of them."""

import os

# The matrices are small, so further threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
