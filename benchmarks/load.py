"""`inquest serve` under load, with Slack's real pacing and a model that takes 2 s a call.

python -m benchmarks.load burst [N]      N commands in one instant, each through its checkpoint, with the default limits
python -m benchmarks.load unqueued [N]   the same, with the limits raised so that all work at once
python -m benchmarks.load soak [N]       N of both workflows in waves, with no model delay: does anything grow?
"""

import argparse
import asyncio
import itertools
import multiprocessing
import re
import statistics
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.support.anthropic_server import AnthropicServer
from tests.support.served import P1, SLOW, metrics, served
from tests.support.workspace import Workspace, kind

WAVE = 100
UNQUEUED = "limits.investigations = 10000\nmodel.concurrency = 10000"


class Responders(Workspace):
    """Approves each checkpoint, and counts events and reports."""

    reports = sent = 0

    def published(self, channel: str, message: dict[str, Any]) -> None:
        super().published(channel, message)
        self.reports += kind(message) == "files"
        if kind(message) == "prompt":
            click = asyncio.create_task(self.click(message, "approve", channel=channel))
            self._echoes.add(click)
            click.add_done_callback(self._echoes.discard)

    async def deliver(self, kind: str, payload: dict[str, Any], patience: float = 10) -> Any:
        self.sent += 1
        return await super().deliver(kind, payload, patience)

    async def wave(self, size: int, *texts: str) -> float:
        """One channel each, since Slack takes one post a second in a channel. Returns the seconds that it took."""
        began, target = time.monotonic(), self.reports + size
        channels = [self.new_id("C") for _ in range(size)]
        for channel in channels:
            self.add_channel(channel)
        asked = zip(channels, itertools.cycle(texts or [P1]), strict=False)
        await asyncio.gather(*(self.command(f"{text} Ticket {channel}.", channel=channel) for channel, text in asked))
        async with asyncio.timeout(3600):
            while self.reports < target:
                await asyncio.sleep(0.1)
        self.calls.clear()
        return time.monotonic() - began


def _model(delay: float, addresses: "SimpleQueue[dict[str, str]]") -> None:
    with AnthropicServer(delay=delay) as server:
        addresses.put(server.env)
        while not threading.Event().wait(5):
            server.requests.clear()


@asynccontextmanager
async def bot(delay: float, config: str) -> AsyncIterator[tuple[Responders, int]]:
    """Slack, the model and the bot each have a process, so that none waits for another's interpreter."""
    spawn = multiprocessing.get_context("spawn")
    addresses: SimpleQueue[dict[str, str]] = spawn.SimpleQueue()
    spawn.Process(target=_model, args=(delay, addresses), daemon=True).start()
    with TemporaryDirectory() as name:
        (evidence := Path(name, "metrics.csv")).write_bytes(metrics())
        async with (
            Responders() as slack,
            served(slack, Path(name), "--evidence", evidence, config=config, **addresses.get()) as it,
        ):
            yield slack, it.pid
            print(f"log lines above INFO: {len(re.findall('WARNING|ERROR', it.log.read_text()))}")


def vitals(pid: int) -> dict[str, float]:
    status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return {
        "MiB": int(status["VmRSS"]) // 1024,
        "peak MiB": int(status["VmHWM"]) // 1024,
        "threads": int(status["Threads"]),
        "files": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "CPU seconds": sum(map(int, ticks)) // 100,
    }


async def burst(size: int, config: str) -> None:
    async with bot(2, config) as (slack, pid):
        alone = await slack.wave(1)
        slack.ack_seconds.clear()
        slack.sent = 0
        together = await slack.wave(size)
        await asyncio.sleep(1)
        cuts = statistics.quantiles(slack.ack_seconds, n=100)
        print(f"{slack.reports - 1} of {size} reported in {together:.0f} s, {together / alone:.1f} times one alone")
        print(f"{len(slack.ack_seconds)} of {slack.sent} events acknowledged:", end=" ")
        print(f"median {cuts[49] * 1000:.0f} ms, p99 {cuts[98] * 1000:.0f} ms, most {max(slack.ack_seconds):.2f} s")
        print(vitals(pid))


async def soak(size: int) -> None:
    async with bot(0, "") as (slack, pid):
        while slack.reports < size:
            await slack.wave(WAVE, P1, f"STR: {SLOW}.")
            await asyncio.sleep(5)
            print(slack.reports, vitals(pid), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["burst", "unqueued", "soak"])
    parser.add_argument("size", nargs="?", type=int)
    args = parser.parse_args()
    config = UNQUEUED if args.mode == "unqueued" else ""
    asyncio.run(soak(args.size or 2000) if args.mode == "soak" else burst(args.size or 200, config))
