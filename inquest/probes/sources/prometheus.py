"""Metrics and firing alerts from Prometheus, or from anything that has its query API."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlencode

from pydantic import Field

from inquest.orchestration.errors import ProbeError
from inquest.orchestration.evidence import Result
from inquest.probes.sources import promql
from inquest.probes.sources.promql import DETAIL, INSTANCE, SERVICE, STATUS, WORKLOAD, Metric, selector
from inquest.probes.sources.source import (
    AFTERMATH,
    BASELINE,
    SHOWN,
    Haul,
    Period,
    RangeQuery,
    Row,
    Window,
    answer,
    first_of,
    together,
)
from inquest.probes.sources.web import WebSource
from inquest.probes.wording import clip, listed

if TYPE_CHECKING:
    from inquest.probes.sources.client import Client

MAX_METRICS = 200
MAX_SERIES = 1000
POINTS = 120
PER_REQUEST = 25
NAME = "inquest_name"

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
        async with self.connect() as client:
            survey = _Survey(self, client, window, haul)
            metrics = await survey.metrics()
            haul.add("metrics", [])
            if metrics:
                await together([survey.read(metrics), survey.alerts()])

    async def check(self) -> None:
        now = datetime.now(UTC)
        async with self.connect() as client:
            if not await _Survey(self, client, Window(((now - BASELINE, now),)), Haul("")).metrics():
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


def points(series: Row) -> list[tuple[datetime, float]]:
    pairs = ((ts, float(value)) for ts, value in series.get("values", []))
    return [(datetime.fromtimestamp(float(ts), UTC), value) for ts, value in pairs if math.isfinite(value)]


def describe(series: Row) -> str:
    labels = dict(series["metric"])
    name = labels.pop("__name__", "") + selector(f"{label}={value}" for label, value in sorted(labels.items()))
    if not (known := points(series)):
        return f"{name}: no finite values"
    values = [value for _, value in known]
    picks = sorted({round(n * (len(known) - 1) / 7) for n in range(8)})
    course = ", ".join(f"{known[pick][0]:%T} {known[pick][1]:.4g}" for pick in picks)
    return f"{clip(name, 180)}: min {min(values):.4g}, max {max(values):.4g}; {course}"


@dataclass
class _Survey:
    """One fetch. However many series there are, it makes about `MAX_METRICS / PER_REQUEST` times four requests."""

    source: Prometheus
    client: "Client"
    window: Window
    haul: Haul

    def __post_init__(self) -> None:
        self._matchers = [f"{label}={promql.quoted(value)}" for label, value in self.source.labels.items()]
        self._own = (self.source.service_label,) if self.source.service_label else ()

    async def metrics(self) -> list[Metric]:
        during = {"start": self.window.start.timestamp(), "end": self.window.end.timestamp()}
        only = {"match[]": selector(self._matchers)} if self._matchers else {}
        names = await self._ask("label/__name__/values", params=during | only) or []
        types: dict[str, str] = {}
        with suppress(ProbeError):  # not every server keeps metadata, and names say nearly as much
            metadata = await self._ask("metadata", params={"limit_per_metric": 1}) or {}
            types = {name: entries[0]["type"] for name, entries in metadata.items() if entries}
        found = promql.metrics_among(names, types)
        if rest := [metric.name for metric in found[MAX_METRICS:]]:
            self.haul.cut(f"read {MAX_METRICS} of {len(found)} metrics, and not {listed(rest)}. Narrow it by `labels`.")
        return found[:MAX_METRICS]

    async def read(self, metrics: list[Metric]) -> None:
        stretches, interval, latest = await self._scrapes()
        step = math.ceil(max(interval, sum((end - start).total_seconds() for start, end in stretches) / POINTS))
        statistics = await self._plan(metrics, math.ceil(max(4 * interval, step + interval)), latest)

        async def read(some: list[tuple[str, str]]) -> None:
            with self.haul.part(listed(name for name, _ in some)):
                query = promql.union(some, NAME)
                found = [series for period in stretches for series in await self._range(query, period, step)]
                self.haul.add("metrics", await asyncio.to_thread(lambda: list(self._rows(found))))

        await together(read(statistics[at : at + PER_REQUEST]) for at in range(0, len(statistics), PER_REQUEST))

    async def alerts(self) -> None:
        """Those that fired in the window, each with the time at which it began."""
        query = "ALERTS" + selector(['alertstate="firing"', *self._matchers])
        period, summaries = self.window.stretches[-1], {}
        step = math.ceil((period[1] - period[0]).total_seconds() / (4 * POINTS))
        with self.haul.part("alerts"):
            fired = await self._range(query, period, step)
            with suppress(ProbeError):  # only a server that evaluates the rules itself has their annotations
                for alert in (await self._ask("alerts"))["alerts"] if fired else []:
                    words = first_of(alert.get("annotations") or {}, ("summary", "description"))
                    summaries[frozenset(alert["labels"].items())] = words
            for series in fired:
                labels = {name: it for name, it in series["metric"].items() if name not in ("__name__", "alertstate")}
                (began, _), *_, (last, _) = points(series) * 2
                data = {
                    "name": labels.get("alertname"),
                    "state": "firing" if (period[1] - last).total_seconds() < step else "resolved",
                    "labels": labels,
                    "summary": summaries.get(frozenset(labels.items())) or "",
                }
                component = self._component(labels, "")
                self.haul.add("records", [{"ts": began, "component": component, "kind": "alert", "data": data}])

    async def _scrapes(self) -> tuple[list[Period], float, datetime]:
        """Where there is data, how many seconds lie between scrapes, and when the last one was."""
        whole = (self.window.start, self.window.end)
        step = math.ceil((whole[1] - whole[0]).total_seconds() / (4 * POINTS))
        found = await self._range(f"min(count_over_time(up{selector(self._matchers)}[1m]))", whole, step)
        if not (scrapes := points(found[0]) if found else []):
            return list(self.window.stretches), 60, self.window.end
        first = scrapes[0][0] - timedelta(seconds=step)
        stretches = [(max(start, first), end) for start, end in self.window.stretches if first < end]
        watched = min(60.0, (scrapes[-1][0] - first).total_seconds())
        return stretches, max(1, watched // max(number for _, number in scrapes)), scrapes[-1][0]

    async def _plan(self, metrics: list[Metric], seconds: int, latest: datetime) -> list[tuple[str, str]]:
        """The finest reading that fits: by instance, by service, or only the services that changed most."""
        everything = selector([promql.any_named(metric.counted for metric in metrics), *self._matchers])

        async def census(query: str) -> list[Row]:
            found: list[Row] = (await self._ask("query", data={"query": query, "time": latest.timestamp()}))["result"]
            return found

        statuses: dict[str, str] = {}
        for series in await census(f"count by (__name__,{','.join(STATUS)}) ({everything})"):
            if label := next((name for name in STATUS if name in series["metric"]), None):
                statuses.setdefault(series["metric"]["__name__"], label)
        services = tuple(dict.fromkeys((*self._own, *SERVICE, *WORKLOAD, "namespace", *DETAIL)))
        for groups in ((*services, *INSTANCE), services):
            counts = await census(f"count by (__name__) (count by (__name__,{','.join(groups)}) ({everything}))")
            sizes = {series["metric"]["__name__"]: int(series["value"][1]) for series in counts}
            reading = promql.Reading(self._matchers, groups, seconds)
            plan = [
                (name, query, sizes.get(metric.counted, 1))
                for metric in metrics
                for name, query in reading.statistics(metric, statuses.get(metric.counted))
            ]
            if (total := sum(size for *_, size in plan)) <= MAX_SERIES:
                if groups is services:
                    self.haul.cut("has too many series to read each instance, so they were combined by service.")
                return [(name, query) for name, query, _ in plan]
        keep = max(3, MAX_SERIES // len(plan))
        self.haul.cut(f"has {total:,} series by service; read the {keep} of each metric that changed most.")
        end = min(latest, self.window.start + BASELINE + AFTERMATH)
        span = max(60, int((end - self.window.start).total_seconds()))
        return [
            (name, promql.most_changed(query, keep, span, end.timestamp()) if size > keep else query)
            for name, query, size in plan
        ]

    def _rows(self, found: list[Row]) -> Iterator[Row]:
        def identity(labels: dict[str, str], shown: tuple[str, ...]) -> tuple[str | None, ...]:
            rest = ",".join(f"{name}={labels[name]}" for name in sorted(labels) if name in shown)
            return self._component(labels, labels[NAME]), first_of(labels, INSTANCE), labels[NAME], rest

        distinct = {frozenset(series["metric"].items()) for series in found}
        alike = Counter(identity(dict(labels), DETAIL) for labels in distinct)
        for series in found:
            key = identity(series["metric"], DETAIL)
            if alike[key] > 1:
                key = identity(series["metric"], tuple(series["metric"].keys() - {NAME}))
            columns = dict(zip(("component", "instance", "name", "labels"), key, strict=True))
            yield from ({"ts": ts, "value": value, **columns} for ts, value in points(series))

    def _component(self, labels: dict[str, str], metric: str) -> str:
        about = (*WORKLOAD, "pod") if metric.startswith(("container_", "kube_")) else ()
        return first_of(labels, (*self._own, *about, *SERVICE)) or self.haul.name

    async def _range(self, query: str, period: Period, step: int) -> list[Row]:
        start, end = (math.floor(moment.timestamp()) for moment in period)
        form = {"query": query, "start": start + (end - start) % step, "end": end, "step": step}
        found: list[Row] = (await self._ask("query_range", data=form))["result"]
        return found

    async def _ask(self, path: str, **request: Any) -> Any:
        reply = await self.client.json(f"/api/v1/{path}", **request)
        for warning in reply.get("warnings") or []:
            self.haul.cut(f"warned that its answer may be incomplete: {clip(warning)}")
        return reply["data"]
