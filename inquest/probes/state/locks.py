"""Who holds the lock that the others wait for."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from inquest.orchestration.evidence import Finding
from inquest.probes.probe import View
from inquest.probes.scan import Row, any_of, finding, scan
from inquest.probes.signs import Sign, read_signs, shown
from inquest.probes.wording import clip, count

SIGNS = (
    Sign(r"deadlock (detected|found|victim)|was deadlocked", "deadlocks", "lock", 0.65),
    Sign(
        r"lock wait timeout|lock[ _]timeout|still waiting for \w*Lock|could not (obtain|acquire) lock|database is locked",
        "waits for a lock",
        "lock",
        0.65,
    ),
)
BLOCKERS = ("blocked_by", "pg_blocking_pids", "blocking_pids", "blocking_pid", "blockers")
SESSIONS = f"""
    FROM records WHERE list_has_any(json_keys(data), ['pid', 'blocked_pid', 'command'])
    AND list_has_any(json_keys(data), {[*BLOCKERS, "wait_event_type", "wait_event", "info"]})"""
WAITS = re.compile(r"Lock|relation|transactionid|tuple|advisory|Waiting for .*lock")
ANONYMOUS = ("", "psql", "PostgreSQL JDBC Driver")


@dataclass
class Session:
    """A row of pg_stat_activity or of MySQL's process list, or one side of a row that pairs blocked and blocking."""

    record: Row
    columns: Row
    blockers: list[str] = field(default_factory=list)

    def get(self, *names: str) -> str:
        return next((str(self.columns[name]) for name in names if self.columns.get(name)), "")

    @property
    def waits(self) -> bool:
        return bool(self.blockers or WAITS.fullmatch(self.get("wait_event_type", "wait_event", "state")))


@scan(
    "locks",
    "state",
    "Finds the session at the head of a chain of lock waits, and deadlocks.",
    needs=any_of(SESSIONS, shown(*SIGNS)),
    nothing="No session waits for a lock, and no new lock error is logged",
)
def locks(view: View) -> Iterator[Finding]:
    """Follows each waiting session to the one that blocks and is not blocked; log lines that tell of lock waits."""
    yield from read_signs(view, *SIGNS)
    by_source: dict[str, dict[str, Session]] = {}
    for record in view.rows(f"{SESSIONS} ORDER BY source, line LIMIT 20000"):
        _add(by_source.setdefault(record["source"], {}), record)
    for sessions in by_source.values():
        chains = _chains(sessions)
        for head, waiting in chains.items():
            yield _blame(head, sessions.get(head), waiting, certain=True)
        if not chains and (waiting := [it for it in sessions.values() if it.waits]):
            yield _blame(*_likeliest(sessions), waiting, certain=False)


def _add(sessions: dict[str, Session], record: Row) -> None:
    data = json.loads(record["data"])
    own, other = (
        {k.removeprefix(side): v for k, v in data.items() if k.startswith(side)} for side in ("blocked_", "blocking_")
    )
    session = Session(record, data | own)
    session = sessions.setdefault(session.get("pid", "id"), session)
    blockers = re.findall(r"\d+", Session(record, data).get(*BLOCKERS))
    session.blockers += blockers
    if "pid" in other and blockers:
        other.setdefault("query", data.get("current_statement_in_blocking_process"))
        sessions.setdefault(blockers[0], Session(record, other))


def _chains(sessions: dict[str, Session]) -> dict[str, list[Session]]:
    """The sessions that wait behind each head. In a cycle, the lowest pid stands for the head."""
    chains: dict[str, list[Session]] = {}
    for pid, session in sessions.items():
        path = [pid]
        while (last := sessions.get(path[-1])) and last.blockers and last.blockers[0] not in path and len(path) < 200:
            path.append(last.blockers[0])
        head = min(path[path.index(last.blockers[0]) :]) if last and set(last.blockers[:1]) & set(path) else path[-1]
        if head != pid:
            chains.setdefault(head, []).append(session)
    return chains


def _likeliest(sessions: dict[str, Session]) -> tuple[str, Session | None]:
    """Where the table doesn't say who blocks: the oldest open transaction that is not itself waiting."""

    def age(pid: str) -> tuple[bool, str, bool, int]:
        it = sessions[pid]
        began, seconds = it.get("xact_start", "query_start"), re.sub(r"\D", "", it.get("time").partition(".")[0])
        return not began, began, "idle in" not in it.get("state"), -int(seconds[:12] or 0)

    busy = [
        pid
        for pid, it in sessions.items()
        if not it.waits and it.get("state", "command") not in ("", "idle") and it.get("command") != "Daemon"
        if not re.match("START_REPLICATION|Binlog", it.get("query", "command"))
    ]
    head = min(busy, key=age, default="")
    return head, sessions.get(head)


def _blame(pid: str, head: Session | None, waiting: list[Session], *, certain: bool) -> Finding:
    record, application = (head or waiting[0]).record, head.get("application_name", "application") if head else ""
    facts = [application, head.get("usename", "user"), head.get("state")] if head else []
    about = ", ".join(dict.fromkeys(filter(None, facts)))
    query = head.get("query", "statement", "info") if head else ""
    text = (
        (f"pid {pid}" if pid else "A session that is not listed")
        + (f" ({about})" if about else "")
        + f" {'blocks' if certain else 'probably blocks'} {count(len(waiting), 'session')}"
        + (f" on {record['component']}" if record["component"] else "")
        + (f", in a transaction open since {head.get('xact_start')}" if head and head.get("xact_start") else "")
        + (f"; its last statement is “{clip(query, 140)}”" if query else "")
    )
    holder = application if application not in ANONYMOUS else f"pid {pid}" if pid else record["source"]
    # One session behind an active one may be a moment's wait.
    stuck = len(waiting) > 1 or (head is not None and "idle in" in head.get("state"))
    row = record | {"component": record["component"] or holder, "ts": None, "raw": waiting[0].get("query", "info")}
    row |= {"raw": row["raw"] and f"waiting: {row['raw']}", "line": waiting[0].record["line"]}
    strength = (0.9 if stuck else 0.55) - (0 if certain else 0.15)
    return finding(row, text, "locks", "lock", strength, pid=pid, holder=holder, waiting=len(waiting))


PROBES = [locks]
