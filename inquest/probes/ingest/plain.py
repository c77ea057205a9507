"""Reads any text as a log: each line's time, if it has one near its start, and whose line it is."""

import re
from collections import Counter
from typing import NamedTuple

from inquest.probes.ingest import messages, names, times
from inquest.probes.ingest.stage import Read, Stage
from inquest.probes.ingest.unpack import File
from inquest.probes.redact import literal

_LEVEL = r"\[?(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|CRITICAL)\b *\]?:?"
_NAME = r"(?P<component>[a-z][a-z0-9_-]*)"
_HOST = r"(?P<instance>[\w.-]+)"
NOT_A_SERVICE = r"main|root|.*(thread|exec|worker|pool|task|timer).*|.*\d{3}.*"


class Prefix(NamedTuple):
    """How lines say whose they are, once the time is taken out."""

    pattern: str
    envelope: bool = True
    """It was put there by whatever collected the line, and is no part of the message."""


PREFIXES = (
    Prefix(r"^(?:stdout|stderr) [FP](?: |$)"),
    Prefix(rf"^\[pod/{_HOST}/[^\]]*\] "),
    Prefix(rf"^{_LEVEL} +\[{_NAME}\]", envelope=False),
    Prefix(rf"^\[{_NAME}\]:? +{_LEVEL}", envelope=False),
    Prefix(rf"^(?:- )?{_NAME}:? +(?:[-|] )?{_LEVEL}", envelope=False),
    Prefix(rf"^{_LEVEL} +{_NAME}(?::| +[-|]) ", envelope=False),
    Prefix(r"\b(?:service|svc|app)=\"?(?P<component>[\w.-]+)", envelope=False),
    Prefix(rf"^{_LEVEL} +(?P<component>[a-z][a-z0-9-]*(?:-[a-z0-9]+|service|api)) ", envelope=False),
    Prefix(r"^(?P<instance>[a-z][\w.-]*) +\| ?"),
    Prefix(rf"^<\d+>1 {_HOST} (?P<component>[\w./-]+) \S+ \S+ (?:- )?"),
    Prefix(rf"^(?:<\d+>)?{_HOST} (?:\S*/)?(?P<component>[\w.-]+)(?:\([\w-]+\))?(?:\[\d+\])?: "),
)


def read(stage: Stage, file: File) -> Read:
    found = [(line, times.find(line)) for line in file.sample]
    matches = _stamps(found)
    clock = times.clock(matches) if matches else None
    relation = _timed(stage.lines(file.path), clock, matches)
    sample = [_without(match) if match and clock else line for line, match in found]
    prefix = _prefix([it for it in sample if not re.match(f"{messages.FRAME}|{messages.BESIDE}", it)])
    component, instance, message = literal(names.from_file(file.source)), "NULL::VARCHAR", "message"
    if prefix:
        relation, component, instance, message = _owned(relation, prefix, component, sample)
        sample = [re.sub(prefix.pattern, "", it) if prefix.envelope else it for it in sample]
    query = f"""SELECT ts, line, {component} AS component, {instance} AS instance, NULL::VARCHAR AS level,
        {message} AS message, NULL::VARCHAR AS trace_id, NULL::VARCHAR AS attrs FROM ({relation})"""
    rows = messages.insert(stage, file.source, query, sample)
    return Read("logs (text)" if clock else "text", rows, notes=list(clock.notes) if clock else [])


def _stamps(found: list[tuple[str, re.Match[str] | None]]) -> list[re.Match[str]]:
    """A time that opens a line is its stamp. One further in is so only if most lines have one."""
    matches = [match for _, match in found if match]
    if len(matches) * 2 > sum(not re.match(f"{messages.FRAME}|{messages.BESIDE}", line) for line, _ in found):
        kinds = Counter(re.sub(r"\w+", "", match[1]) for match in matches)
        return [it for it in matches if _opens(it) or kinds[re.sub(r"\w+", "", it[1])] * 5 > len(matches)]
    return [match for match in matches if _opens(match)]


def _opens(match: re.Match[str]) -> bool:
    return bool(re.fullmatch(rf"[\[(]?{times.WEEKDAY}|[IWEF]", match.string[: match.start()]))


def _without(match: re.Match[str]) -> str:
    lead = re.sub(rf"[\[(]?{times.WEEKDAY}$", "", match.string[: match.start()])
    return lead + re.sub(r"^[\]):,|]?[ \t]?", "", match.string[match.end() :])


def _timed(lines: str, clock: times.Clock | None, matches: list[re.Match[str]]) -> str:
    """Each line's `ts`, and the `message` that is left without it."""
    if not clock:
        return f"SELECT NULL::TIMESTAMP AS ts, line, text AS message FROM ({lines})"
    reach = max(match.start() for match in matches)
    lead = f"regexp_extract(text, {literal(f'^(|.{{0,{reach + 20}}}?[^0-9.]){clock.body}')}, 1)"
    if reach < 2:
        lead = r"regexp_extract(text, '^[\[(IWEF]')" if reach else "''"
    timed = clock.read(
        f"SELECT *, {lead} AS lead FROM ({lines})", "substr(text, length(lead) + 1)" if reach else "text", "ts"
    )
    rest = "length(lead) + ts_length + 1"
    tidy = rf"""regexp_replace(if(length(lead) = 1 AND lead <> '[', lead || ' ', lead), '[\[(]?{times.WEEKDAY}$', '')
        || regexp_replace(substr(text, {rest}), '^[\]):,|]?[ \t]?', '')"""
    quick = f"lead = '' AND substr(text, {rest}, 1) = ' ' THEN substr(text, {rest} + 1)"
    return f"SELECT ts, line, CASE WHEN ts IS NULL THEN text WHEN {quick} ELSE {tidy} END AS message FROM ({timed})"


def _prefix(sample: list[str]) -> Prefix | None:
    for prefix in PREFIXES:
        matches = [match for line in sample if (match := re.search(prefix.pattern, line[:300]))]
        named = [name for match in matches for name in match.groupdict().values()]
        wrong = rf"{_LEVEL}|[A-Z]{{1,2}}" if prefix.envelope else NOT_A_SERVICE
        if len(matches) > len(sample) * 0.7 and sum(bool(re.fullmatch(wrong, it)) for it in named) * 5 <= len(named):
            return prefix
    return None


def _owned(relation: str, prefix: Prefix, otherwise: str, sample: list[str]) -> tuple[str, str, str, str]:
    """The relation with the prefix read, and expressions for the component, the instance and the message."""
    regex = re.compile(prefix.pattern)
    usual = {match[0]: match for line in sample if (match := regex.search(line[:300]))}

    def group(name: str) -> str:
        """Capturing is slow, so the few prefixes that most lines have are looked up."""
        if name not in regex.groupindex:
            return "NULL::VARCHAR"
        known = (f"WHEN prefix = {literal(text)} THEN {literal(it[name])}" for text, it in usual.items())
        captured = f"regexp_extract(prefix, {literal(prefix.pattern)}, {regex.groupindex[name]})"
        return f"CASE {' '.join(known) * (len(usual) < 40)} WHEN prefix <> '' THEN {captured} END"

    relation = f"SELECT *, regexp_extract(message, {literal(prefix.pattern)}) AS prefix FROM ({relation})"
    component = group("component") if "component" in regex.groupindex else names.component_sql(group("instance"))
    message = "substr(message, length(prefix) + 1)" if prefix.envelope else "message"
    return relation, f"coalesce({component}, {otherwise})", group("instance"), message
