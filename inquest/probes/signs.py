"""Log lines whose words are a known sign of one kind of trouble."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from inquest.orchestration.evidence import Finding, Mechanism
from inquest.probes.probe import View
from inquest.probes.scan import TALLY, Periods, Row, components, finding, named
from inquest.probes.wording import clip, clock, count

HOST = r"([a-z0-9][\w.-]*[a-z0-9])"
HOSTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:\blookup|ENOTFOUND|EAI_AGAIN|UnknownHostException:|resolve host:?|host name|resolve|in upstream) ['\"]?"
        rf"(?!failed|host\b|name\b|address\b|for\b|of\b|the\b){HOST}",
        rf"\bhost(?:name)?(?:=|\": ?| ['\"])['\"]?{HOST}",
        rf"\b[a-z]+://(?:[^/@\s]*@)?{HOST}",
        rf"(?<![\w./-])(?![\w.-]+\.(?:c|go|py|js|java|rb|rs|cc|ts):)(?=[a-z]){HOST}:\d{{2,5}}\b",
        r"\b(?:for|to|of|from) ['\"]?([a-z][\w-]*(?:\.[a-z][\w-]*)+)",
    )
]


def logger(row: Row, known: list[str]) -> str | None:
    return None


def mentioned(row: Row, known: list[str]) -> str | None:
    """A kernel, a kubelet or a supervisor writes about others."""
    return named(row["raw"], known)


def peer(row: Row, known: list[str]) -> str | None:
    """The other end of a failed call: by its name in the evidence if it has one, else by its host name."""
    text = f"{row['raw'][:4000]} {json.dumps(json.loads(row['attrs'] or '{}'))[:2000]}"
    host = next((match[1] for pattern in HOSTS if (match := pattern.search(text))), None)
    return named(host or row["raw"], known, but=row["component"]) or host


@dataclass(frozen=True)
class Sign:
    pattern: str
    """RE2, on a line's template, in any case."""
    says: str
    mechanism: Mechanism
    strength: float
    blames: Callable[[Row, list[str]], str | None] = logger
    least: int = 1
    """Fewer lines than this are an everyday hiccup."""
    headline: str = ""
    """With `{}` for the culprit."""


def templates(pattern: str) -> str:
    """A query for the templates that match. Each is tried once, however many lines have it."""
    literal = pattern.replace("'", "''")
    return f"""
        WITH kinds AS MATERIALIZED (SELECT DISTINCT template FROM logs)
        FROM kinds WHERE regexp_matches(template, '{literal}', 'i')"""


def shown(*signs: Sign) -> str:
    """For a probe's `needs`."""
    return templates("|".join(sign.pattern for sign in signs))


def read_signs(view: View, *signs: Sign) -> Iterator[Finding]:
    """One finding for each sign, writer and culprit. A line counts for the first sign that it matches."""
    matching = [row["template"] for row in view.rows(shown(*signs) + " LIMIT 5000")]
    if not matching:
        return
    periods, known = Periods.of(view, "logs"), components(view)
    which = " ".join(f"WHEN regexp_matches(template, $p{n}, 'i') THEN {n}" for n in range(len(signs)))
    rows = view.rows(
        f"""SELECT CASE {which} END AS sign, component, before, after, earliest.* FROM (
                SELECT component, template, {TALLY} FROM logs WHERE template IN (SELECT unnest($matching))
                GROUP BY component, template) ORDER BY after = 0, earliest.ts, earliest.line LIMIT 2000""",
        {"split": periods.split, "matching": matching} | {f"p{n}": sign.pattern for n, sign in enumerate(signs)},
    )
    groups: dict[tuple[int, str, str], list[Row]] = {}
    for row in rows:
        culprit = signs[row["sign"]].blames(row, known) or row["component"]
        groups.setdefault((row["sign"], row["component"], culprit), []).append(row)
    for (n, _, culprit), alike in groups.items():
        yield _finding(signs[n], culprit, alike, periods)


def _finding(sign: Sign, culprit: str, alike: list[Row], periods: Periods) -> Finding:
    first, writer = alike[0], alike[0]["component"] or alike[0]["source"]
    before, after = (sum(row[side] for row in alike) for side in ("before", "after"))
    strength = periods.weigh(sign.strength if after >= sign.least else min(sign.strength, 0.2), before, after)
    since = f" from {clock(first['ts'])}" if first["ts"] else ""
    lines = f"{count(after, 'line')}{since}{periods.against(before)}"
    if not after:
        lines = f"{count(before, 'line')}, all before the onset"
    other = culprit and culprit != writer
    text = f"{writer} logs {sign.says}{f' for {culprit}' * bool(other)} in {lines}: “{_gist(first['raw'], sign)}”"
    row, data = first | {"component": culprit}, {"before": before, "after": after}
    headline = sign.headline.format(culprit) if culprit else ""
    return finding(row, text, "logs", sign.mechanism, strength, headline, sufferer=writer if other else None, **data)


def _gist(message: str, sign: Sign) -> str:
    """The part of a long message that holds the sign."""
    match = re.search(sign.pattern, message[:20_000], re.IGNORECASE)
    start = match.start() - 50 if match and match.end() > 120 else 0
    return "…" + clip(message[start:], 130) if start > 0 else clip(message, 130)
