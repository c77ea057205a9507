"""From the names of a server's metrics to the queries that an engineer would write for them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

SERVICE = ("service_name", "destination_service_name", "app", "app_kubernetes_io_name", "service", "job", "container")
WORKLOAD = ("deployment", "statefulset", "daemonset", "container")  # their job and service are the exporter's
INSTANCE = ("pod", "instance")
DETAIL = (
    *("state", "mode", "phase", "reason", "condition", "resource", "area", "quantile", "version"),
    *("pool", "queue", "topic", "mountpoint", "datname", "peer", "peer_service", "upstream", "dependency"),
)
STATUS = (
    *("code", "status", "status_code", "http_status_code", "http_response_status_code", "response_code"),
    *("grpc_code", "outcome", "result"),
)
FAILED = "(?i)5..|.*error|fail.*|timeout|internal|unavailable|unknown|deadline.?exceeded|resource.?exhausted|data.?loss"
QUANTILES = {"p50": 0.5, "p99": 0.99}

NOISE = re.compile(
    r"^(ALERTS|scrape_|prom(etheus|http)_|net_conntrack_|python_|go_(?!goroutines)|process_virtual_)"
    r"|_(created|info|labels|annotations|last_seen|timestamp(_seconds)?|(start|boot)_time(_seconds)?|uptime_seconds)$"
    r"|^node_time_seconds$"
)
STARTED = "process_start_time_seconds"
TELLING = (  # the most telling first
    r"^up$|error|fail|timeout|restart|oom|throttl|^process_start",
    r"request|latency|duration|cpu|memory|pool|connection|queue|lag|lock",
    r"disk|filesystem|network|thread|fds|wait|retr|drop|cache|replica",
)

Shape = Literal["gauge", "counter", "histogram", "summary", "start"]


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def selector(matchers: Iterable[str]) -> str:
    return "{" + ",".join(matchers) + "}"


def any_named(names: Iterable[str]) -> str:
    return f"__name__=~{quoted('|'.join(map(re.escape, names)))}"


@dataclass(frozen=True)
class Metric:
    name: str
    shape: Shape

    @property
    def counted(self) -> str:
        """The series that stands for all of its family."""
        return f"{self.name}_count" if self.shape in ("histogram", "summary") else self.name


def metrics_among(names: Iterable[str], types: Mapping[str, str]) -> list[Metric]:
    """The families worth reading, the most telling first. `types` is whatever the server's metadata says."""
    known = set(names)
    families = {name.removesuffix("_sum") for name in known if name.endswith("_sum")}
    families = {name for name in families if f"{name}_count" in known}
    found = [Metric(name, "histogram" if f"{name}_bucket" in known else "summary") for name in families]
    for name in known - {f"{family}_{part}" for family in families for part in ("sum", "count", "bucket")}:
        guess = "counter" if name.endswith("_total") and ":" not in name else "gauge"
        stated = types.get(name) if types.get(name) in ("counter", "gauge") else guess
        if not name.endswith("_bucket"):
            found.append(Metric(name, "start" if name == STARTED else "counter" if stated == "counter" else "gauge"))
    return sorted((it for it in found if it.shape == "start" or not NOISE.search(it.name)), key=_rank)


def _rank(metric: Metric) -> tuple[int, str, str]:
    tiers = (tier for tier, words in enumerate(TELLING) if re.search(words, metric.name))
    return next(tiers, len(TELLING)), metric.name, metric.shape


@dataclass(frozen=True)
class Reading:
    """How to read any metric: through which filter, grouped by what, and with rates over how long."""

    matchers: list[str]
    groups: tuple[str, ...]
    seconds: int

    def statistics(self, metric: Metric, status: str | None) -> Iterator[tuple[str, str]]:
        """Names and expressions. `status` is the label that tells its failures apart, if it has one."""
        name, by = metric.name, ",".join(self.groups)
        if metric.shape == "gauge":
            yield name, f"avg by ({by}) ({self._series(name)})"
        elif metric.shape == "start":
            yield "process restarts", f"sum by ({by}) (changes({self._series(name)}[{self.seconds}s]))"
        elif metric.shape == "counter":
            yield f"{name} rate", self._rate(name)
        else:
            yield f"{name}_count rate", self._rate(metric.counted)
        if metric.shape == "summary":
            yield f"{name} mean", f"{self._rate(f'{name}_sum')} / {self._rate(metric.counted)}"
        if metric.shape == "histogram":
            buckets = f"sum by (le,{by}) (rate({self._series(f'{name}_bucket')}[{self.seconds}s]))"
            yield from ((f"{name} {word}", f"histogram_quantile({q}, {buckets})") for word, q in QUANTILES.items())
        if status and metric.shape != "gauge":
            failed, every = self._rate(metric.counted, f"{status}=~{quoted(FAILED)}"), self._rate(metric.counted)
            yield f"{metric.counted} error ratio", f"({failed} or 0 * {every}) / {every}"

    def _rate(self, name: str, *matchers: str) -> str:
        return f"sum by ({','.join(self.groups)}) (rate({self._series(name, *matchers)}[{self.seconds}s]))"

    def _series(self, name: str, *matchers: str) -> str:
        per_container = name.startswith("container_") and "network" not in name  # or each pod counts twice
        own = ['container!~"|POD"'] if per_container else []
        return selector([f"__name__={quoted(name)}", *self.matchers, *own, *matchers])


def most_changed(expression: str, keep: int, seconds: int, end: float) -> str:
    """Has the server keep only the series that varied most in the `seconds` before `end`."""
    history = f"(({expression}) > -Inf)[{seconds}s:{max(1, seconds // 30)}s] @ {end:.0f}"
    return f"({expression}) and topk({keep}, stddev_over_time({history}) / (abs(avg_over_time({history})) + 1e-9))"


def union(statistics: Iterable[tuple[str, str]], label: str) -> str:
    """One query for many, each marked with its name."""
    return " or ".join(
        f'label_replace({expression}, "{label}", {quoted(name.replace("$", "$$"))}, "", "")'
        for name, expression in statistics
    )
