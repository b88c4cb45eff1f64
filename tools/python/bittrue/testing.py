"""Assertions for pytest and unittest."""

from typing import Unpack

from .judging import AnyModel, Dumps, Inputs, compare
from .options import CompareOptions
from .reports import ComparisonReport, Report


def assert_passed(report: Report) -> None:
    """Fails with the text of any report that found a fault, or that has no verdict."""
    __tracebackhide__ = True
    if not report.passed:
        raise AssertionError(str(report))


def assert_matches(
    model: AnyModel,
    dumps: Dumps,
    inputs: Inputs | None = None,
    **options: Unpack[CompareOptions],
) -> ComparisonReport:
    """Fails with the diagnosis unless something was compared, and all of that matches."""
    __tracebackhide__ = True
    report = compare(model, dumps, inputs, **options)
    assert_passed(report)
    return report
