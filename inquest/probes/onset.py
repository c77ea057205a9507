"""When the trouble began, for an incident that nobody gave a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from inquest.probes.probe import View
from inquest.probes.shifts.scales import ramp, surge
from inquest.probes.shifts.series import POINTS_OF, Series, judge, quantile, query, read, runs
from inquest.probes.shifts.signals import RESOURCES, SYMPTOMS
from inquest.probes.shifts.window import recordings

CLEAR = 0.6
OVER = 0.4  # the weight of an episode that has ended: people ask about what is still going on
FIRST_ERRORS = """SELECT coalesce(component, '') AS component, level, min(ts) AS first, max(ts) AS last, count(*) AS n
    FROM logs WHERE level IN ('ERROR', 'FATAL') AND ts IS NOT NULL GROUP BY component, level, template
    ORDER BY level DESC, n DESC, first, 1 LIMIT 500"""


@dataclass(frozen=True)
class Episode:
    start: datetime
    blur: timedelta
    """How much earlier it may have begun."""
    subject: tuple[str, str]
    weight: float


def detect_onset(view: View) -> datetime | None:
    """The moment at which most signals went bad together. None when none clearly did."""
    episodes = [episode for table in POINTS_OF for episode in _episodes(view, table)]
    episodes = sorted(episodes, key=lambda it: (-it.weight, it.start))[:200]
    crowds = [[it for it in episodes if _together(it, centre)] for centre in episodes]
    crowd = max(crowds, key=_weight, default=[])
    return min((it.start for it in crowd if it.weight >= 0.7 * crowd[0].weight), default=None)


def _together(one: Episode, other: Episode) -> bool:
    return abs(one.start - other.start) <= max(one.blur, other.blur) * 1.5 + timedelta(seconds=15)


def _weight(crowd: list[Episode]) -> float:
    return sum({it.subject: it.weight**2 for it in reversed(crowd)}.values())


def _episodes(view: View, table: str) -> Iterator[Episode]:
    stretches = recordings(view, table)
    if not stretches:
        return
    origin, covered = stretches[0][0], sum((last - first).total_seconds() for first, last in stretches)
    step = max(covered // 1000, 1) if table == "metrics" else max(covered // 200, 5)
    for series in read(view, query(table, origin, step)):
        means = series.meaning
        if means.signal.name in (*SYMPTOMS, *RESOURCES, "restarts", "lag") and not (means.outbound or means.shared):
            yield from _bad_runs(series, origin)
    if table == "logs":
        yield from _new_errors(view, origin, stretches[-1][1])


def _bad_runs(series: Series, origin: datetime) -> Iterator[Episode]:
    if len(series.values) < 6:
        return
    bad = -series.values if series.meaning.falls else series.values
    good, worst = quantile(bad, 0.1), np.sort(bad)[-2]
    high = bad > good + (worst - good) / 3
    for first, stop in sorted(runs(high), key=lambda run: run[0] - run[1])[:3]:
        if first and stop - first >= 2:
            others = np.delete(series.values, slice(first, stop))
            strength = judge(series.meaning, others, series.values[first:stop], falling=series.meaning.falls).strength
            step = series.times[first] - series.times[first - 1]
            if strength >= CLEAR and step <= 5 * quantile(np.diff(series.times), 0.5):
                start = origin + timedelta(seconds=int(series.times[first]))
                weight = strength * (1 if stop >= len(bad) - 1 else OVER)
                yield Episode(start, timedelta(seconds=step), (series.component, series.meaning.signal.name), weight)


def _new_errors(view: View, start: datetime, end: datetime) -> Iterator[Episode]:
    for row in view.rows(FIRST_ERRORS):
        quiet, since = (row["first"] - start).total_seconds(), max((end - row["first"]).total_seconds(), 1)
        fatal = row["level"] == "FATAL" and row["n"] <= 3 and quiet > since / 20
        strength = max(surge(0, quiet, row["n"] - 1, since) * ramp(row["n"], 3), 0.85 * fatal)
        if strength >= CLEAR:
            yield Episode(row["first"], timedelta(0), (row["component"], "logs"), strength)
