"""Whose a row is: the service behind a pod's name or, where a file names none, behind the file's."""

import re
from pathlib import PurePosixPath

from inquest.probes.ingest.sheet import Column, Sheet
from inquest.probes.ingest.stage import Stage

_HASH = "[bcdfghjklmnpqrstvwxz2-9]"
POD_SUFFIX = rf"(?:-(?:[0-9a-f]{{8,10}}|{_HASH}{{6,10}}))?-{_HASH}{{5}}$|-[0-9a-f]{{8,10}}-[a-z0-9]{{5}}$"
"""What Kubernetes adds to a workload's name: a hash and five characters, both without vowels."""
OWNED = ("logs", "metrics", "spans", "changes", "records")
GENERIC = r"(?i)logs?|metrics?|traces?|spans?|data|export|out(put)?|std(out|err)|evidence|paste.*|snippet|message|var"


def service(pod: str) -> str:
    """An expression for a pod's workload. A StatefulSet's pods end in a number."""
    return rf"regexp_replace({pod}, '{POD_SUFFIX}|-\d{{1,2}}$', '')"


def from_file(source: str) -> str:
    """ "logs/billing-2026-01-05.log.gz" and "billing/0.log" are both billing's."""
    names = []
    for part in reversed(PurePosixPath(source).parts):
        stem = re.sub(r"(?i)(\.(log|txt|out|err|[ct]sv|(nd)?jsonl?|ya?ml|gz|bz2|xz|zip|tar|tgz|\d+))+$", "", part)
        stem = re.sub(r"(?i)[_.-](logs?|metrics?)$", "", stem)
        stem = re.sub(POD_SUFFIX, "", re.sub(r"_.*-[0-9a-f]{64}$", "", stem))
        names.append(re.sub(r"(^|[_.-])\d[\d_.T:-]*$", "", stem))
    return next((it for it in names if it and not re.fullmatch(GENERIC, it)), None) or next(iter(names), "") or source


def owners(sheet: Sheet) -> tuple[str, str, list[Column]]:
    """Expressions for a row's component and instance, which are NULL where it names none, and their columns."""
    named, pod, container, host = (sheet.find(role) for role in ("component", "pod", "container", "host"))
    instance = pod or host
    choices = [named and named.sql, pod and service(pod.sql), container and container.sql, host and host.sql]
    component = f"coalesce({', '.join(filter(None, choices)) or 'NULL::VARCHAR'})"
    return component, instance.sql if instance else "NULL::VARCHAR", [it for it in (named, instance) if it]


def reconcile(stage: Stage) -> None:
    """Gives each service one spelling, its commonest, and makes a series "web_cart" cart's, with web as its caller."""
    every = " UNION ALL ".join(f"SELECT source, component FROM {table}" for table in OWNED)
    stage.run(
        f"CREATE TABLE names AS SELECT component AS name, count(*) AS n, list(DISTINCT source) AS sources FROM ({every}) GROUP BY ALL"
    )
    stage.run("""CREATE TABLE respelled AS
        SELECT a.name, arg_max(b.name, (b.n, b.name)) AS usual FROM names a JOIN names b ON lower(a.name) = lower(b.name)
        WHERE (b.n, b.name) > (a.n, a.name) GROUP BY ALL HAVING NOT bool_or(list_has_any(a.sources, b.sources))""")
    for table in OWNED if stage.run("SELECT count(*) FROM respelled") else ():
        stage.run(f"UPDATE {table} SET component = usual FROM respelled r WHERE component = r.name")
    stage.run("""UPDATE metrics SET component = callee, labels = concat_ws(',', 'caller=' || caller, nullif(labels, ''))
        FROM (SELECT name AS pair, split_part(name, '_', 1) AS caller, name[length(caller) + 2:] AS callee FROM names)
        WHERE component = pair AND caller IN (SELECT name FROM names) AND callee IN (SELECT name FROM names)""")
