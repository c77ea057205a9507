"""Seconds from `/investigate` to the first finding in the thread: `python -m benchmarks.first_finding`.

Each run starts `inquest serve` afresh on the demo's evidence, with no model, and keeps to Slack's pace of posts.
"""

import asyncio
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from inquest.examples import EVIDENCE, description
from tests.support.served import served
from tests.support.slack_blocks import shown
from tests.support.workspace import Workspace, until

RUNS = 5
TARGET = 10  # seconds


async def seconds() -> float:
    with TemporaryDirectory() as folder:
        async with Workspace() as slack, served(slack, Path(folder), "--no-model", "--evidence", EVIDENCE):
            began = time.monotonic()
            await slack.command(description())
            (finding,) = await until(lambda: slack.posts(of="finding"), seconds=120)
            taken = time.monotonic() - began
    if "billing" not in shown(finding):
        sys.exit(f"The finding does not name billing: {shown(finding)}")
    return taken


def main() -> bool:
    runs = [asyncio.run(seconds()) for _ in range(RUNS)]
    print(f"first finding: median {statistics.median(runs):.1f} s, slowest {max(runs):.1f} s, of {RUNS} cold starts")
    print(f"slowest run: {max(runs) / TARGET:.2f} of the {TARGET} s allowed")
    return max(runs) > TARGET


if __name__ == "__main__":
    sys.exit(main())
