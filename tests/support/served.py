"""`inquest serve` in a process of its own, against a `Workspace`, and a small incident to give it."""

import asyncio
import os
import re
import sys
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from tests.support.workspace import until

P1 = (
    "P1: customers cannot order and we are losing revenue. Errors across front-end, orders, payment and shipping. "
    "We rolled back and we restarted, neither helped. Hypothesis domains: timeline, state, infra."
)
"""Reaches the checkpoint."""
SLOW = "payment is slow"
"""Stays serial."""
FOREIGN = ("ANTHROPIC_", "SLACK_", "INQUEST_")


def metrics(minutes=40, fault=range(20, 40)):
    """Four services. Payment's CPU and latency rise during the fault."""
    rows = ["time,service,cpu,latency"]
    for minute in range(minutes):
        at = datetime(2026, 3, 2, 13, tzinfo=UTC) + timedelta(minutes=minute)
        for service in ("front-end", "orders", "payment", "shipping"):
            factor = (1 + minute * 7 % 5 / 100) * (9 if service == "payment" and minute in fault else 1)
            rows.append(f"{at.isoformat()},{service},{10 * factor:.2f},{50 * factor:.2f}")
    return "\n".join(rows).encode()


@asynccontextmanager
async def served(slack, folder, *arguments, config="", http=False, **environment):
    """Yields the process once it is ready, with its listener's `url` and its `log`, a file. Kills it at the end.

    The same folder gives the same database, as after a restart.
    """
    (folder / "inquest.toml").write_text(f'database = "inquest.db"\nlistener.port = 0\n{config}')
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
    log = folder / "serve.log"
    with log.open("w") as output:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", "import sys; from inquest.bot.cli import main; sys.exit(main())"),
            *("serve", *map(str, arguments)),
            cwd=folder,
            env=inherited | slack.environment(http) | environment,
            stdout=output,
            stderr=output,
        )
    try:
        await until(lambda: "listens on" in log.read_text() or process.returncode is not None, seconds=120)
        assert process.returncode is None, log.read_text()
        process.log, process.url = log, re.search(r"listens on (\S+)", log.read_text())[1]
        slack.request_url = f"{process.url}/slack/events" if http else None
        if not http:
            await slack.connected()
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
