"""The demo's incident, recorded from the example shop by `examples/record.py`."""

from pathlib import Path

EVIDENCE = Path(__file__).with_name("evidence")


def description() -> str:
    return Path(__file__).with_name("incident.txt").read_text(encoding="utf-8").strip()
