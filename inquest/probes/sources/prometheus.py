"""Metrics and firing alerts from Prometheus, or from anything that has its query API."""

import math
from datetime import UTC, datetime
from typing import Annotated, Literal
from urllib.parse import urlencode

from pydantic import Field

from inquest.orchestration.errors import ProbeError
from inquest.orchestration.evidence import Result
from inquest.probes.sources.promql import describe
from inquest.probes.sources.source import BASELINE, POINTS, SHOWN, Haul, RangeQuery, Window, answer, together
from inquest.probes.sources.web import WebSource
from inquest.probes.wording import clip

LabelName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class PromQL(RangeQuery):
    """Runs PromQL on the live server, and gives each series' range and some points. Found: it returned a series."""

    tool = "promql"
    query: str = Field(min_length=1, max_length=4000)


class Prometheus(WebSource):
    arguments = PromQL

    kind: Literal["prometheus"]
    labels: dict[LabelName, str] = Field({}, description="Fetch only the series that have these label values.")
    service_label: LabelName | None = Field(None, description="The label that names the service, if not a usual one.")

    async def fetch(self, window: Window, haul: Haul) -> None:
        from inquest.probes.sources.survey import Survey  # DuckDB is slow to import

        async with self.connect() as client:
            survey = Survey(client, self.labels, self.service_label, window, haul)
            metrics = await survey.metrics()
            haul.add("metrics", [])
            if metrics:
                await together([survey.read(metrics), survey.alerts(), survey.calls(metrics)])

    async def check(self) -> None:
        from inquest.probes.sources.survey import Survey

        now = datetime.now(UTC)
        async with self.connect() as client:
            if not await Survey(client, self.labels, None, Window(((now - BASELINE, now),)), Haul("")).metrics():
                raise ProbeError("it has no metrics from the last hour. Check `labels` and the tenant header.")

    async def query(self, args: PromQL) -> Result:
        seconds = math.ceil((args.end - args.start).total_seconds())
        step = math.ceil(seconds / POINTS)
        form = {"query": args.query, "start": args.start.timestamp(), "end": args.end.timestamp(), "step": step}
        async with self.connect() as client:
            reply = await client.json("/api/v1/query_range", data=form | {"limit": SHOWN + 1})
        view = {
            "g0.expr": args.query,
            "g0.tab": 0,
            "g0.range_input": f"{seconds}s",
            "g0.end_input": f"{args.end:%F %T}",
        }
        return answer(
            [describe(series) for series in reply["data"]["result"][: SHOWN + 1]],
            "series",
            cut=clip("; ".join(reply.get("warnings") or []), 300),
            signal="metrics",
            kind="derived",
            method=f"{args.query} {args.during}, step {step} s",
            start=args.start,
            end=args.end,
            link=f"{self.url.rstrip('/')}/graph?{urlencode(view)}",
        )
