"""The probes that hold the incident against its baseline."""

from typing import Any

from inquest.orchestration.evidence import Result
from inquest.probes.probe import Args, Probe, View
from inquest.probes.shifts import logs, metrics, spans
from inquest.probes.shifts.compare import Comparison, compare
from inquest.probes.shifts.graph import call_graph, placed
from inquest.probes.shifts.look import Where
from inquest.probes.shifts.signals import RESOURCES
from inquest.probes.shifts.survey import Suspect, degraded_first, dependencies

METRICS = "SELECT 1 FROM metrics"
CALLS = "SELECT 1 FROM edges UNION ALL SELECT 1 FROM spans"
TIMED = " UNION ALL ".join(
    f"SELECT 1 FROM {table} WHERE ts >= $onset::TIMESTAMP" for table in ("metrics", "spans", "logs")
)


def log_patterns(view: View, args: Where) -> Result:
    return placed(view, logs.look(view, args.component)).result("logs", "No new or surging error among {}.")


def metric_shifts(view: View, args: Where) -> Result:
    return placed(view, metrics.look(view, args.component)).result("metrics", "None of {} left its usual range.")


def span_origins(view: View, args: Where) -> Result:
    look = spans.look(view)
    look = look.only(it for it in look.findings if args.component in (None, "", it.component))
    return placed(view, look).result("traces", "No rise in time or errors among {}.")


def saturation(view: View, args: Where) -> Result:
    look = metrics.look(view, args.component)
    look = look.only(it for it in look.findings if it.signal in RESOURCES)
    return placed(view, look).result("saturation", "No CPU, memory, disk, pool or quota metric rose, among {}.")


def vanished_traffic(view: View, args: Where) -> Result:
    look = metrics.look(view, args.component)
    look = look.only(it for it in look.findings if it.signal in ("traffic drop", "silence"))
    return placed(view, look).result("traffic", "No traffic fell away and nothing went silent, among {}.")


PROBES: list[Probe[Any]] = [
    Probe(
        "log_patterns",
        "Log patterns that are new, gone or surging since the onset. Found: there is one; old errors don't count.",
        None,
        Where,
        log_patterns,
        "SELECT 1 FROM logs",
    ),
    Probe(
        "metric_shifts",
        "Metrics that left their usual range, and when. Found: one did.",
        None,
        Where,
        metric_shifts,
        METRICS,
    ),
    Probe(
        "compare",
        "One signal of one component, before against after the onset. Found: it got worse (traffic: it rose).",
        None,
        Comparison,
        compare,
        TIMED,
    ),
    Probe(
        "span_origins",
        "Where in the traces time and errors start (own time, transit, early ends) and where they spread. "
        "Found: some rose.",
        "timeline",
        Where,
        span_origins,
        "SELECT 1 FROM spans",
    ),
    Probe(
        "degraded_first",
        "The order in which components degraded. Found: any did; with `component`, another did clearly before it.",
        "timeline",
        Where,
        degraded_first,
        TIMED,
    ),
    Probe(
        "dependencies",
        "Cause or casualty? Found: something that the component calls degraded about as much as it did, or more.",
        "timeline",
        Suspect,
        dependencies,
        CALLS,
    ),
    Probe("call_graph", "Who calls whom. Found: there are calls.", "timeline", Where, call_graph, CALLS),
    Probe(
        "saturation",
        "CPU, memory, disk, pools and throttling in the metrics. Found: one rose sharply or is full.",
        "infra",
        Where,
        saturation,
        METRICS,
    ),
    Probe(
        "vanished_traffic",
        "Traffic that fell away, and components that stopped reporting metrics. Found: there is some.",
        "infra",
        Where,
        vanished_traffic,
        METRICS,
    ),
]
