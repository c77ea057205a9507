"""Every probe, and which of them have something to read in a snapshot."""

from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from inquest.orchestration.evidence import ProbeSpec
from inquest.probes import statistical
from inquest.probes.common import alerts, changes, inventory, search, sql, stacks
from inquest.probes.infra import endpoints, kubernetes, peers, quotas, restarts
from inquest.probes.llm import behaviour, prompts
from inquest.probes.probe import Probe, View, naive
from inquest.probes.scan import NOTABLE, About
from inquest.probes.state import conflicts, events, locks, replicas
from inquest.probes.telephony import media, signalling
from inquest.probes.timeline import gaps, merged, retries, skew

PARTS = (
    *(inventory, search, sql, statistical, changes, stacks, alerts),
    *(merged, gaps, skew, retries),
    *(restarts, kubernetes, quotas, endpoints, peers),
    *(conflicts, events, replicas, locks),
    *(signalling, media),
    *(behaviour, prompts),
)
PROBES: dict[str, Probe[Any]] = {probe.name: probe for part in PARTS for probe in part.PROBES}


def on_offer(view: View) -> list[ProbeSpec]:
    met = cache(view.has)
    return [spec(probe) for probe in PROBES.values() if met(probe.needs)]


def first_fault(view: View) -> datetime | None:
    """An onset for phone calls and model calls, which have no series: the first fault that holds up against the calls
    before it."""
    for probe in PROBES.values():
        if probe.domain in ("telephony", "llm") and view.has(probe.needs):
            result = probe.run(view, About())
            starts = [naive(it.at) for it in result.findings if it.strength >= NOTABLE and it.mechanism != "change"]
            start, first, last = next(filter(None, starts), None), naive(result.start), naive(result.end)
            if not (start and first and last) or start - first <= (last - first) / 5:
                continue
            if probe.run(replace(view, onset=start), About()).found:
                return start
    return None


def spec(probe: Probe[Any]) -> ProbeSpec:
    schema = probe.args.model_json_schema()
    parameters = {"type": "object", "properties": {name: _terse(it) for name, it in schema["properties"].items()}}
    if "required" in schema:
        parameters["required"] = schema["required"]
    return ProbeSpec(name=probe.name, description=probe.description, domain=probe.domain, parameters=parameters)


def _terse(field: dict[str, Any]) -> dict[str, Any]:
    """A field's schema without what tells a model nothing, since it is sent with every request."""
    kinds = [kind for kind in field.get("anyOf", []) if kind != {"type": "null"}]
    if len(kinds) == 1:
        field = {key: value for key, value in (field | kinds[0]).items() if key != "anyOf"}
    return {key: value for key, value in field.items() if key not in ("title", "maxLength") and value not in (None, "")}
