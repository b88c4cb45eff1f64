"""A bit-exact, layer-by-layer simulator of edge neural accelerators."""

from . import _core, testing
from .errors import AssumptionWarning, Error, HazardWarning, InputError, UnsupportedError
from .graph import Arithmetic, Hazard, Layer, Tensor
from .interpreter import Interpreter, OpResolverType, load_delegate
from .judging import accuracy, check, compare, run_suite, verify
from .model import Model, Session, Trace, arithmetics, load, set_limits
from .reports import AccuracyReport, CheckReport, ComparisonReport, Report, SuiteReport

__version__ = _core.version().split()[1]

__all__ = [
    "AccuracyReport",
    "Arithmetic",
    "AssumptionWarning",
    "CheckReport",
    "ComparisonReport",
    "Error",
    "Hazard",
    "HazardWarning",
    "InputError",
    "Interpreter",
    "Layer",
    "Model",
    "OpResolverType",
    "Report",
    "Session",
    "SuiteReport",
    "Tensor",
    "Trace",
    "UnsupportedError",
    "accuracy",
    "arithmetics",
    "check",
    "compare",
    "load",
    "load_delegate",
    "run_suite",
    "set_limits",
    "testing",
    "verify",
]
