"""A sheet is any table of text cells, whatever its syntax. Its columns' roles are told from their names and cells."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from inquest.probes.ingest import times
from inquest.probes.redact import literal

ROLES = {
    "time": "timestamp|time|ts|datetime|eventtime|starttime(unixnano|millis|utc)?|start|startedat|timeunixnano|date"
    "|realtimetimestamp|asctime|t|timegenerated|timelocal|timeiso8601|createdat|created|deployedat|updated|when|at",
    "end": "endtime(unixnano)?|end|endedat|finishtime",
    "message": "message|msg|log|logmessage|textpayload|(jsonpayload|fields|record)(message|msg)|body|content|line"
    "|logline|text|m|mt|shortmessage|raw|event",
    "level": "level|loglevel|severity(text)?|levelname|lvl|l|priority|status|s",
    "component": "(resource(attributes)?|process|localendpoint)?service(name)?|microservice|svc|app(lication)?(name)?"
    "|kuberneteslabelsapp|deployment|workload|component|job|syslogidentifier|systemdunit|functionname|eventsource",
    "container": "(kubernetes|k8s|resourcelabels)?container(name)?|loggroup(name)?",
    "pod": "(kubernetes|k8s|resourcelabels)?pod(name)?",
    "host": "instance(id)?|host(name)?|cmdbid|node(name)?|server|machine|logstream(name)?",
    "trace_id": "(context|dd|otel)?traceid|trace",
    "span_id": "(context|dd|otel)?spanid|span",
    "parent_id": "parent(span)?(id)?",
    "operation": "operation(name)?|spanname|name|resource(name)?|methodname|endpoint",
    "kind": "(span)?kind",
    "duration": "(duration|elapsed|latency)(ms|us|µs|ns|s|millis|micros|nanos?|(milli|micro|nano)?seconds)?",
    "status": "(otel|status)?statuscode|status|(tags)?error|iserror|(tags)?http(response)?status(code)?|responsecode",
    "metric": "metric(name)?|name|kpi(name)?|series|measurement|field|query",
    "value": "(metric)?value|val",
    "caller": "caller|source|src|from|parent|client|upstream",
    "callee": "callee|target|dst|dest(ination)?|to|child|server|downstream",
    "change": "(change|event)?(type|kind)|action|event|change|category",
    "diff": "diff|patch",
    "summary": "summary|description|change|title|message|details?|what|text|note",
}
"""For each role, its usual headings, likeliest first, in lower case and without punctuation."""
BLANK = {"", "-", "nan", "null", "none", "n/a", "na", "#n/a", "undefined", "no data", "–", "—", "#div/0!"}


@dataclass(eq=False)
class Column:
    name: str
    sql: str
    cells: list[str]
    """A sample, without the blank ones."""
    headings: tuple[str, ...] = ()
    """Its cell in each header row, where there are several."""

    @property
    def key(self) -> str:
        return re.sub(r"[\W_]", "", self.name.lower())

    def mostly(self, pattern: str) -> bool:
        return sum(bool(re.fullmatch(pattern, cell)) for cell in self.cells) > len(self.cells) * 0.8


@dataclass
class Sheet:
    syntax: str
    relation: str
    """A query for each row's `line` number and whatever the columns' expressions need."""
    columns: list[Column]
    size: int
    notes: list[str] = field(default_factory=list)
    printed: bool = False
    """Printed for people to read, so its rows are a state of things, not a stream."""
    aligned: bool = True
    """False when rows have more cells than there are headings, so that no heading can be trusted."""
    torn: str = "false"
    """A condition for the rows that don't have the sheet's shape."""
    unparsed: str = "NULL"
    """The text of such a row."""

    def all(self, role: str) -> list[Column]:
        ranked = [(rank, n) for n, it in enumerate(self.columns) if it.cells and (rank := _rank(role, it.key)) >= 0]
        return [self.columns[n] for _, n in sorted(ranked)]

    def find(self, role: str) -> Column | None:
        return next(iter(self.all(role)), None)

    def sql(self, role: str) -> str:
        return column.sql if (column := self.find(role)) else "NULL::VARCHAR"

    def rest(self, used: list[Column | None]) -> str:
        """An expression for a JSON object of the other columns."""
        others = [it for it in self.columns if it not in used]
        pairs = ", ".join(f"{literal(it.name)}, {it.sql}" for it in others)
        return f"json_merge_patch('{{}}', json_object({pairs}))" if others else "NULL"

    def timed(self) -> tuple[str, list[Column]]:
        """The relation with a `ts` for each row, and the columns that give it: none, if no column holds times."""
        date, clock = (next((it for it in self.columns if it.key == key), None) for key in ("date", "time"))
        if date and clock and clock.cells and clock.mostly(r"\d\d?:\d\d.*") and date.mostly("[^:]+"):
            cells = [f"{day} {time}" for day, time in zip(date.cells, clock.cells, strict=False)]
            if found := times.of_cells(cells, clock.name):
                return self._read(found, f"{date.sql} || ' ' || {clock.sql}"), [date, clock]
        named = self.all("time") + [it for it in self.columns if re.search("time|date|zeit|epoch|fecha", it.key)]
        first = [it for it in self.columns[:2] if not it.mostly(r"[\d.]+") or not it.name.strip("column0123456789")]
        clocks = [(it, found) for it in (named + first)[:8] if (found := times.of_cells(it.cells[::3], it.name))]
        if not clocks:
            return f"SELECT *, NULL::TIMESTAMP AS ts FROM ({self.relation})", []
        column, found = min(clocks, key=lambda pair: "%H" not in pair[1].layouts[-1] + pair[1].layouts[0])
        # Lines from several loggers have their times under different names.
        both = [it for it, _ in clocks if it is column or (len(column.cells) < self.sampled and it in self.all("time"))]
        found = times.of_cells([cell for it in both for cell in it.cells], column.name) or found
        text = f"coalesce({', '.join(it.sql for it in (column, *both))})"
        return self._read(found, text), [column, *(it for it, _ in clocks if it in self.all("time"))]

    @property
    def sampled(self) -> int:
        return max(len(it.cells) for it in self.columns)

    def _read(self, clock: times.Clock, text: str) -> str:
        self.notes += clock.notes
        return clock.read(self.relation, f"regexp_replace({text}, '^ *{times.WEEKDAY}', '')", "ts")


@cache
def _rank(role: str, key: str) -> int:
    names = re.findall(r"(?:[^|(]|\((?:[^()]|\([^()]*\))*\))+", ROLES[role])
    return next((rank for rank, name in enumerate(names) if re.fullmatch(name, key)), -1)


def unique(names: Iterable[str]) -> list[str]:
    """Headings that are neither empty nor doubled."""
    seen: Counter[str] = Counter()
    result = []
    for n, name in enumerate(names, 1):
        name = name.strip() or f"column{n}"
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result


def present(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip().lower() not in BLANK]
