"""The true cause ids of the held-out kinds, as in truth.py. Do not read this while tuning."""

HELD_OUT: dict[str, set[str]] = {}
