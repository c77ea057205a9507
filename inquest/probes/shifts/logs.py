"""Log patterns that are new, gone or surging. All counting is done in SQL."""

import re
from collections import Counter
from typing import Any

from inquest.orchestration.evidence import Finding, Mechanism
from inquest.probes.probe import View
from inquest.probes.shifts.look import Look, finding, literal, strongest, where
from inquest.probes.shifts.scales import NOTABLE, ramp, surge
from inquest.probes.shifts.window import Window, window
from inquest.probes.wording import clip, clock, count

Row = dict[str, Any]

SEVERITY = {"FATAL": 1.0, "ERROR": 0.9, "WARN": 0.6}
ROUTINE = 0.3
PATTERNS = 2000
PER_COMPONENT = 3
TROUBLE = r"error|exception|fail|fatal|panic|traceback|refused|denied|timed? ?out|unable|cannot|killed|\b5\d\d\b"

# What the words of an error say about its cause. The first match wins.
CAUSES: dict[Mechanism, str] = {
    "memory": r"out ?of ?memory|\boom|memoryerror|heap space|cannot allocate|gc overhead",
    "disk": r"no space left|disk (is )?full|disk quota|enospc|read-only file ?system|i/o error",
    "certificate": r"certificate|x509|(ssl|tls) handshake",
    "dns": r"no such host|nxdomain|name or service not known|name resolution|unknownhost|enotfound|not resolve",
    "pool": r"pool\b.*(exhaust|time|full|limit|wait)|(exhaust|time|wait).*pool\b|too many (conn|clients|open files)"
    r"|connection is not available|connection slots|(wait\w* for|acquir\w+) an? (\w+ )?connection",
    "lock": r"deadlock|lock (wait )?timeout|database is locked|(obtain|acquire) (a )?lock",
    "quota": r"rate.?limit|throttl|quota|too many requests|throughput ?exceeded",
    "crash": r"\bpanic\b|segfault|segmentation fault|core dumped|crashloop|exit(ed with)? (code|status) [1-9]",
}
CALL_FAILED = r"timed? ?out|deadline|refused|reset|unreachable|unavailable|upstream|\b5\d\d\b|fail|error"


def look(view: View, component: str | None = None) -> Look:
    period = window(view, "logs")
    sql = _query(period, component)
    rows = view.rows(sql)
    known = [
        it["component"] for it in view.rows("SELECT DISTINCT component FROM logs WHERE component <> '' ORDER BY 1")
    ]
    chances = _chances(rows[0], period) if rows else (0, 0)
    kept: list[tuple[float, Row]] = []
    shown: Counter[str] = Counter()
    for strength, row in sorted(((_strength(row, *chances), row) for row in rows), key=lambda pair: -pair[0]):
        background = strength < NOTABLE and row["level"] in ("ERROR", "FATAL") and row["after"] and shown[""] < 2
        if len(kept) < 20 and shown[row["component"]] < PER_COMPONENT and (strength >= NOTABLE or background):
            shown[row["component"] if strength >= NOTABLE else ""] += 1
            kept.append((strength, row))
    examples = _examples(view, [row for _, row in kept], period)
    findings = [_finding(row, strength, examples, known, period) for strength, row in kept]
    lines, patterns = (rows[0]["lines"], rows[0]["patterns"]) if rows else (0, 0)
    checked = f"{count(patterns, 'pattern')} in {count(lines, 'log line')}"
    return Look(strongest(findings), checked, [row["source"] for row in rows], sql, period)


def _query(period: Window | None, component: str | None) -> str:
    return f"""SELECT *, count(*) OVER () AS patterns, sum(before + lead_in + after) OVER () AS lines,
  sum(before) FILTER (NOT trouble) OVER () AS calm_before, sum(lead_in + after) FILTER (NOT trouble) OVER () AS calm_after
FROM (SELECT coalesce(component, '') AS component, level, template,
    coalesce(level IN ('ERROR', 'FATAL'), regexp_matches(template, {literal(TROUBLE)}, 'i'), false) AS trouble,
    count_if(period = 'before') AS before, count_if(period = 'lead-in') AS lead_in, count_if(period = 'after') AS after,
    min(ts) FILTER (period <> 'before') AS first,
    coalesce(max(source) FILTER (period = 'after'), min(source)) AS source
  FROM (SELECT *, {_period(period)} AS period FROM logs WHERE true{where(component)})
  GROUP BY 1, 2, 3)
ORDER BY level = 'FATAL' DESC, trouble DESC, (after + 1) / (before + 1) + before / (after + 1) DESC, 1, 2, 3
LIMIT {PATTERNS}"""


def _chances(totals: Row, period: Window | None) -> tuple[float, float]:
    """How much opportunity a line had before, and since: by time or by traffic, whichever excuses more."""
    if not period or not period.baseline_seconds:
        return 0, 1
    by_time = (period.seconds + (period.onset - period.lead_in).total_seconds()) / period.baseline_seconds
    calm_before, calm_after = totals["calm_before"] or 0, totals["calm_after"] or 0
    return 1, max(by_time, calm_after / calm_before if calm_before >= 20 else 0)


def _strength(row: Row, of_before: float, of_after: float) -> float:
    before, since = row["before"], row["lead_in"] + row["after"]
    severity = SEVERITY.get(row["level"], SEVERITY["ERROR"] if row["trouble"] else ROUTINE)
    grave = row["level"] == "FATAL" or (row["trouble"] and _cause(row["template"] or "") != "errors")
    if not of_before:
        return severity * (0.8 if grave else 0.5 + 0.2 * ramp(since, 5)) if row["trouble"] else 0
    if not since:
        return 0 if row["trouble"] else ROUTINE * surge(0, of_after, before, of_before)
    strength = surge(before, of_before, since, of_after)
    return severity * (max(strength, 0.85) if grave and not before else strength)


def _cause(text: str) -> Mechanism:
    return next((cause for cause, cues in CAUSES.items() if re.search(cues, text[:600], re.IGNORECASE)), "errors")


def _examples(view: View, rows: list[Row], period: Window | None) -> dict[tuple[str, str], str]:
    """A real line for each pattern, from the incident if it has one."""
    templates = ", ".join(literal(row["template"] or "") for row in rows) or "NULL"
    found = view.rows(
        f"""SELECT coalesce(component, '') AS component, template,
            coalesce(min(message) FILTER ({_period(period)} = 'after'), min(message)) AS message
        FROM logs WHERE template IN ({templates}) GROUP BY ALL"""
    )
    return {(row["component"], row["template"]): row["message"] for row in found}


def _period(period: Window | None) -> str:
    return period.period if period else "'after'"


def _finding(
    row: Row, strength: float, examples: dict[tuple[str, str], str], known: list[str], period: Window | None
) -> Finding:
    component, before, since = row["component"], row["before"], row["lead_in"] + row["after"]
    text = examples.get((component, row["template"])) or ""
    kind = {"FATAL": "fatal error", "ERROR": "error", "WARN": "warning"}.get(row["level"], "line")
    compared = period and period.baseline_seconds
    if not since:
        says, detail = f"stopped logging a {kind}", f"{count(before, 'time')} in the baseline"
    else:
        new = "" if not compared else "old " if strength < NOTABLE else "surging " if before else "new "
        says = f"logged {'an' if (new + kind)[0] in 'aeiou' else 'a'} {new}{kind} {count(since, 'time')}"
        detail = f"{before:,} in the baseline" if compared else "no baseline"
        detail += f"; first at {clock(row['first'])}" if row["first"] else ""
    failing = since and (row["trouble"] or row["level"] == "WARN")
    cause = _cause(text) if failing else None
    named = [name for name in known if name != component and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]
    blames = failing and len(named) == 1 and re.search(CALL_FAILED, text, re.IGNORECASE)
    return finding(
        f"{component or row['source']} {says}: “{clip(text, 130)}”",
        detail,
        source=row["source"],
        signal="logs",
        component=component,
        mechanism=cause,
        strength=strength,
        at=row["first"] if compared and not before else None,
        before=before,
        after=since,
        peer=named[0] if blames else None,
        symptom=cause == "errors",
    )
