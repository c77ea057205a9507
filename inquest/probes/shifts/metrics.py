"""Metrics that shifted, resources that ran out, and traffic that vanished."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta

import numpy as np

from inquest.orchestration.errors import ProbeError
from inquest.orchestration.evidence import Finding
from inquest.probes.probe import View
from inquest.probes.shifts.look import Look, finding, owner, strongest
from inquest.probes.shifts.scales import NOTABLE
from inquest.probes.shifts.series import FULL, Series, Shift, lasting_peak, measure, query, read, split, step_of
from inquest.probes.shifts.signals import RESOURCES, SYMPTOMS, amount
from inquest.probes.shifts.window import Window, window
from inquest.probes.wording import clip, clock, count

INDIRECT = 0.4  # for a host's series, a caller's view of unnamed callees, and what is not understood
RULE = "-- each series: its worst rolling median from t = 0 to {end:.0f}, against the median and spread of the rest"


def look(view: View, component: str | None = None) -> Look:
    period = window(view, "metrics")
    if period is None:
        raise ProbeError("No metric has a time.")
    sql = query("metrics", period.onset, step_of("metrics", period.seconds), component)
    every = read(view, sql)
    known = {series.component for series in every}
    shifts = [(series, shift) for series in _telling(every) if (shift := shifted(series, period))]
    findings = [*_by_signal(shifts, known), *_full(every, period), *_silent(every, period)]
    if not (shifts or findings):
        raise ProbeError("The metrics have no points both before and after the onset, so they can't be compared.")
    checked = f"{len(shifts):,} metric series of {count(len(known), 'component')}"
    return Look(findings, checked, [it.source for it in every], f"{sql}\n{RULE.format(end=period.seconds)}", period)


def shifted(series: Series, period: Window) -> Shift | None:
    """In the direction that is bad. For traffic, and for what is not understood, both are."""
    both = series.meaning.signal.name in ("traffic", "other")
    directions = (False, True) if both else (series.meaning.falls,)
    shifts = [shift for falling in directions if (shift := measure(series, period, falling=falling))]
    return max(shifts, key=lambda shift: shift.strength, default=None)


def _change(series: Series, shift: Shift) -> str:
    """As in "CPU rose from 6% to 88%"."""
    means = series.meaning
    plain = means.signal.noun and means.signal.name != "pool" and (not means.falls or means.signal.name == "errors")
    noun = means.signal.noun if plain else clip(series.name, 60)
    noun = f"host {noun}" if plain and means.shared else f"outbound {noun}" if plain and means.outbound else noun
    noun += f" ({clip(series.name, 40)})" if plain and not means.unit and means.signal.name != "latency" else ""
    usual, level = amount(shift.usual, means.unit), amount(shift.level, means.unit)
    if shift.strength < NOTABLE:
        return f"{noun} did not clearly change: {level} against a usual {usual}"
    return f"{noun} {'rose' if shift.level > shift.usual else 'fell'} from {usual} to {level}"


def _telling(every: list[Series]) -> Iterator[Series]:
    """Leaves out histogram buckets, and a resource's amount where its share of the limit is known."""
    shares = {(it.component, it.meaning.signal, it.meaning.shared) for it in every if it.meaning.unit == "%"}
    for series in every:
        means = series.meaning
        known_share = (series.component, means.signal, means.shared) in shares and means.unit != "%"
        if not (known_share and means.signal.name in ("cpu", "memory")) and not re.search(r"\ble=", series.labels):
            yield series


def _by_signal(shifts: list[tuple[Series, Shift]], known: set[str]) -> Iterator[Finding]:
    """One finding for each signal of a component. A percentile is surer when another one agrees."""
    alike = defaultdict(list)
    for series, shift in shifts:
        alike[series.component, series.instance, series.labels, series.meaning].append(shift.strength)
    own = {(series.component, series.meaning.signal) for series, _ in shifts if not series.meaning.shared}
    findings = []
    for series, shift in shifts:
        means = series.meaning
        if means.signal.name == "latency":
            second = sorted(alike[series.component, series.instance, series.labels, means])[-2:][0]
            shift = replace(shift, strength=(shift.strength + min(shift.strength, second)) / 2)
        if shift.strength >= NOTABLE:
            findings.append(
                described(series, shift, known, host=means.shared and (series.component, means.signal) in own)
            )
    return iter(
        {(it.component, it.signal): it for it in reversed(strongest(findings)) if it.strength >= NOTABLE}.values()
    )


def described(series: Series, shift: Shift, known: Collection[str] = (), *, host: bool = False) -> Finding:
    """`host` says that the series measures the machine under the component, which has a series of its own."""
    means, signal = series.meaning, series.meaning.signal
    labels = dict(label.partition("=")[::2] for label in series.labels.split(","))
    callee = next((it for it in labels.values() if means.outbound and it in known and it != series.component), None)
    caller, component = (series.component, callee) if callee else (labels.get("caller"), series.component)
    indirect = host or (means.outbound and not callee) or (signal.name == "other" and not caller)
    vanished = signal.name == "traffic" and shift.level < shift.usual
    moved = shift.strength >= NOTABLE
    name = clip(
        ", ".join(filter(None, (series.name, series.labels, series.instance != component and series.instance))), 110
    )
    return finding(
        f"{f'on calls from {caller} to {component},' if caller else owner(component)} {_change(series, shift)}",
        f"{name}; from {clock(shift.at)}" if moved and shift.at else name,
        source=series.source,
        signal="other" if indirect else "traffic drop" if vanished else signal.name,
        component=component,
        mechanism=None if vanished or indirect else signal.mechanism,
        strength=shift.strength * moved * (INDIRECT if indirect else 1),
        at=shift.at if moved else None,
        before=shift.usual,
        after=shift.level,
        unit=means.unit,
        step=shift.step,
        symptom=signal.name in (*SYMPTOMS, "backlog") and not indirect,
    )


def _full(every: list[Series], period: Window) -> Iterator[Finding]:
    """Resources at their limit, which needs no baseline. One that was always full is background."""
    for series in every:
        means, (before, after) = series.meaning, split(series, period)
        if means.unit == "%" and means.signal.name in RESOURCES and len(after) and len(before) < 2:
            level = lasting_peak(100 - after if means.falls else after)
            if level >= FULL:
                yield finding(
                    f"{owner(series.component)} {means.signal.noun} is at {amount(level, '%')}",
                    f"{clip(series.name, 80)}; no baseline",
                    source=series.source,
                    signal=means.signal.name,
                    component=series.component,
                    mechanism=means.signal.mechanism,
                    strength=0.7,
                    after=level,
                    unit="%",
                )


def _silent(every: list[Series], period: Window) -> Iterator[Finding]:
    """Components that had reported steadily, and stopped at the onset while others went on."""
    reports: dict[str, Series] = {}
    for series in sorted(
        every, key=lambda it: (it.times[it.times <= period.seconds].max(initial=-np.inf), len(it.times))
    ):
        reports[series.component] = series
    for component, series in reports.items():
        times = series.times[series.times <= period.seconds]
        steps = np.diff(times[-20:])
        if len(steps) >= 5 and period.seconds - times[-1] > 3 * steps.max() and times[-1] > -120 - steps.max():
            at = period.onset + timedelta(seconds=round(times[-1]))
            yield finding(
                f"{component} stopped reporting metrics at {clock(at)}",
                "other components go on",
                source=series.source,
                signal="silence",
                component=component,
                mechanism="crash",
                strength=0.6,
                at=at,
                step=float(steps.max()),
            )
