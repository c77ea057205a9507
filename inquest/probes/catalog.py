"""Every probe, and which of them have something to read in a snapshot."""

from functools import cache
from typing import Any

from inquest.orchestration.evidence import ProbeSpec
from inquest.probes import statistical
from inquest.probes.common import inventory, search, sql
from inquest.probes.probe import Probe, View

PARTS = (inventory, search, sql, statistical)
PROBES: dict[str, Probe[Any]] = {probe.name: probe for part in PARTS for probe in part.PROBES}


def on_offer(view: View) -> list[ProbeSpec]:
    met = cache(lambda needs: bool(view.rows(f"SELECT 1 FROM ({needs}) LIMIT 1")))
    return [spec(probe) for probe in PROBES.values() if met(probe.needs)]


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
