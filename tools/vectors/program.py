"""Calls bittrue for every check here, so that a crash can never pass for a refusal or a result."""

import json
import re
import shlex
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_TIME_LIMIT_SECONDS = 1800


class ProgramError(Exception):
    """It crashed, hung, or ended in a way that the caller did not list."""


@dataclass
class Answer:
    status: int
    text: str
    error: str
    report: Any = None  # None for a refusal.


def call(
    program: Path,
    *arguments: object,
    statuses: Collection[int] = (0,),
    refusal: str | None = None,
    as_json: bool = True,
    seconds: float = _TIME_LIMIT_SECONDS,
) -> Answer:
    """It must exit with one of `statuses`, and print its report.

    It may instead refuse, if its status and its message, as in "3: ...", match `refusal`.
    """
    words = [str(word) for word in (program, *arguments, *["--json"] * as_json)]
    try:
        result = subprocess.run(
            words, capture_output=True, text=True, errors="replace", timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        raise ProgramError(f"{shlex.join(words)}: no result in {seconds} seconds") from None
    answer = Answer(result.returncode, result.stdout, result.stderr.strip())
    outcome = f"{answer.status}: {answer.error}"
    if refusal and answer.status in (2, 3) and re.match(refusal, outcome, re.DOTALL):
        return answer
    if answer.status not in statuses:
        raise ProgramError(f"{shlex.join(words)}: exit {outcome}")
    try:
        # A sanitizer exits 1, as a mismatch does.
        answer.report = json.loads(answer.text) if as_json else None
    except json.JSONDecodeError:
        raise ProgramError(f"{shlex.join(words)}: no report, and exit {outcome}") from None
    return answer
