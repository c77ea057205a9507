"""Kills each workflow after every one of its commits, and then at seeded random moments, 200 times in all."""

import asyncio
import itertools
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.crashes import Kill, Trial, trial

KILLS = 200
WORKFLOWS = ("conductor", "str")
LATEST = 1.5  # seconds; a kill that comes after the report doesn't count


def attempt(workflow: str, kill: Kill) -> Trial:
    with TemporaryDirectory() as folder:
        result = asyncio.run(trial(Path(folder), workflow, kill))
    if result.faults:
        print(workflow, kill, *result.faults, sep="\n  ", flush=True)
    return result


def at_every_commit(workflow: str) -> Iterator[Trial]:
    attempts = (attempt(workflow, Kill(commit=number)) for number in itertools.count(1))
    return itertools.takewhile(lambda result: result.killed, attempts)


def at_random() -> Iterator[Trial]:
    moments = random.Random(7)
    attempts = (attempt(name, Kill(seconds=moments.uniform(0, LATEST))) for name in itertools.cycle(WORKFLOWS))
    return (result for result in attempts if result.killed)


def main() -> int:
    sweeps = {f"{workflow}, at each commit": list(at_every_commit(workflow)) for workflow in WORKFLOWS}
    sweeps["at random moments"] = list(itertools.islice(at_random(), KILLS - sum(map(len, sweeps.values()))))
    for name, results in sweeps.items():
        faulty, in_flight = sum(bool(r.faults) for r in results), sum(r.in_flight for r in results)
        print(f"{name}: {len(results)} kills, {faulty} with a fault, {in_flight} model answers lost on the wire")
    return any(result.faults for results in sweeps.values() for result in results)


if __name__ == "__main__":
    sys.exit(main())
