"""Judges recorded diagnoses by the table of true causes."""

from collections import Counter
from typing import Any

from .evidence import FORMS
from .truth import true_ids

Record = dict[str, Any]  # One trial in one form: a line of the results file.

_OUTCOMES = (
    "rightly confirmed",
    "wrongly confirmed",
    "possible",
    "unexplained",
    "no verdict",
    "false match",
    "failed",
)


def _wrong_causes(record: Record) -> list[Record]:
    true = true_ids(record["set"], record["kind"])
    return [
        cause
        for cause in record["causes"]
        if cause["standing"] == "confirmed"
        and not (
            true & {cause["id"], *cause["alternatives"]}
            and set(cause["layers"]) <= set(record["layers"])
        )
    ]


def outcome(record: Record) -> str:
    """One wrong confirmation outweighs any number of right ones."""
    if record["status"] != 1:
        return {0: "false match", 3: "no verdict"}.get(record["status"], "failed")
    if _wrong_causes(record):
        return "wrongly confirmed"
    standings = {cause["standing"] for cause in record["causes"]}
    if "confirmed" in standings:
        return "rightly confirmed"
    return "possible" if "possible" in standings else "unexplained"


def _title(record: Record) -> str:
    return "trial {trial}, {kind}, {model}, {form}, layers {layers}".format_map(record)


def print_table(records: list[Record]) -> None:
    print("form     trials", *_OUTCOMES, "most CPU s", sep="  ")
    for form in FORMS:
        if chosen := [record for record in records if record["form"] == form]:
            counts = Counter(map(outcome, chosen))
            cells = [f"{counts[name]:{len(name)}}" for name in _OUTCOMES]
            slowest = max(record["cpu_seconds"] for record in chosen)
            print(f"{form:8} {len(chosen):6}", *cells, f"{slowest:10.2f}", sep="  ")


def print_failures(records: list[Record]) -> bool:
    """Whether `compare` ever gave a match, or an error."""
    failures = [record for record in records if record["status"] not in (1, 3)]
    for record in failures:
        print(f"{outcome(record)}: {_title(record)} {record['error']}")
    return bool(failures)


def print_wrong(records: list[Record]) -> None:
    for record in records:
        if outcome(record) == "wrongly confirmed":
            print(f"{_title(record)}\n  device:    {record['sentence']}")
            for cause in _wrong_causes(record):
                print("  confirmed: {id} in {layers}: {summary}".format_map(cause))
