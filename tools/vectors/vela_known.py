"""Decides whether a difference between Vela's output and its source is a known one.

The faults are listed in the product, which names one only if its signature is in the command
stream. A build is excused only by a fault that is listed for its release and its core. The entries
here are for files that bittrue refuses or finds incomplete, and so has no signature in.
"""

import re
from dataclasses import dataclass
from typing import Any

from .vela import Build, minor

_NAMED_HAZARD = re.compile(r"known fault (\w+):")
_RELEASES = r"(\d\.\d+(?: to \d\.\d+)?(?:, \d\.\d+(?: to \d\.\d+)?)*) with {}"


@dataclass(frozen=True)
class Finding:
    kind: str  # "wrong", "off by one", "refused", "misnamed", or a hazard's kind.
    text: str
    faults: tuple[tuple[str, str], ...] = ()  # What the report names, each with its advice.


@dataclass(frozen=True)
class KnownRefusal:
    name: str
    message: str  # A pattern, which must quote what is wrong with the compiled file.
    releases: str  # As the product's advice words them.


KNOWN_REFUSALS = (
    KnownRefusal(
        "lost_output", r"^the source's output \d+, .* is missing", "5.0 to 5.2 with Regor"
    ),
    KnownRefusal(
        "legacy_unsized_output",
        r"tensor \d+ has room for float32 scalar in the arena, but is",
        "3.0, 3.2 to 5.2 with the Python core, and 4.0 to 4.4 with Regor",
    ),
    # The source divides by real values, so it has no quarrel with a stored 0.
    KnownRefusal("quantised_div", r"DIV at offset \d+: division by zero", "5.2 with Regor"),
)


def named_faults(report: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    """Wrong values need a cause or a hazard that is named. Hazards alone must all be named."""
    causes = [
        (cause["id"].removeprefix("vela:"), cause["advice"])
        for cause in report["causes"]
        if cause["id"].startswith("vela:")
    ]
    found = [_NAMED_HAZARD.search(hazard["advice"]) for hazard in report["hazards"]]
    hazards = [(match[1], match.string) for match in found if match]
    if report["first_mismatch"]:
        # A race leaves the simulated values right, so it explains none.
        return (*causes, *(named for named in hazards if " race" not in named[1]))
    return (*hazards, *causes) if causes or all(found) else ()


def is_listed(advice: str, build: Build) -> bool:
    match = re.search(_RELEASES.format("the Python core" if build.legacy else "Regor"), advice)
    spans = [span.split(" to ") for span in match[1].split(", ")] if match else []
    return any(minor(span[0]) <= minor(build.release) <= minor(span[-1]) for span in spans)


def explain(finding: Finding, build: Build) -> str | None:
    faults = list(finding.faults)
    if finding.kind in ("refused", "lost_output"):
        faults = [
            (k.name, k.releases) for k in KNOWN_REFUSALS if re.search(k.message, finding.text)
        ]
    return next((name for name, advice in faults if is_listed(advice, build)), None)
