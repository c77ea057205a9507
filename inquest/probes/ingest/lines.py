"""Reads text line by line: JSON Lines, logfmt, and plain logs with a time near the start of each line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from inquest.probes.ingest import names, times
from inquest.probes.ingest.sheet import Column, Sheet, present
from inquest.probes.ingest.stage import Read, Stage, dumps
from inquest.probes.ingest.unpack import File
from inquest.probes.redact import literal

MAX_FIELDS = 200


def leaves(value: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, item in value.items():
        if isinstance(item, dict) and len(path) < 8:
            yield from leaves(item, (*path, str(key)))
        else:
            yield (*path, str(key)), item


def objects(lines: Iterable[str]) -> list[dict[str, Any]]:
    found = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            found.append(json.loads(line))
    return [it for it in found if isinstance(it, dict)]


def json_sheet(stage: Stage, syntax: str, relation: str, sample: list[dict[str, Any]]) -> Sheet:
    cells = defaultdict(list)
    for path, value in (leaf for it in sample for leaf in leaves(it)):
        cells[path].append(value if isinstance(value, str) else dumps(value))
    paths = list(cells)[:MAX_FIELDS]
    pointers = ", ".join(
        literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in it)) for it in paths
    )
    columns = [Column(".".join(it), f"nullif(f[{n}], '')", present(cells[it])) for n, it in enumerate(paths, 1)]
    relation = (
        f"SELECT *, CASE WHEN json_valid(text) THEN json_extract_string(text, [{pointers}]) END AS f FROM ({relation})"
    )
    return Sheet(
        syntax, relation, columns, stage.run("SELECT count(text) FROM raw"), torn="(f IS NULL)", unparsed="text"
    )


def plain(stage: Stage, file: File) -> Read:
    relation = stage.lines(file)
    component = literal(names.from_file(file.source))
    matches = [match for line in file.sample if (match := times.find(line))]
    if not matches:
        query = f"SELECT line, {component} AS component, text AS message FROM ({relation})"
        return Read("text", stage.insert("logs", file.source, query))
    clock = times.clock(matches)
    led = f"SELECT *, regexp_extract(text, {literal('^(.{0,120}?)' + clock.body)}, 1) AS lead FROM ({relation})"
    timed = clock.read(led, "substr(text, length(lead) + 1)", "ts")
    query = f"SELECT ts, line, {component} AS component, lead || ltrim(substr(text, length(lead) + ts_length + 1)) AS message FROM ({timed})"
    return Read("logs (text)", stage.insert("logs", file.source, query), notes=list(clock.notes))
