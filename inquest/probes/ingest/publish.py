"""Writes what is staged to a snapshot. Text is redacted on its way there, so no secret is ever in that file."""

from pathlib import Path

from inquest.orchestration.evidence import FileRead, Loaded
from inquest.probes.ingest import messages, templates
from inquest.probes.ingest.settle import TIMED
from inquest.probes.ingest.stage import DATA, Stage
from inquest.probes.probe import utc
from inquest.probes.redact import Redactor, literal
from inquest.probes.tables import TABLES

MAX_MESSAGE = 100_000


def publish(stage: Stage, path: Path, redactor: Redactor, files: list[FileRead]) -> Loaded:
    stage.run(f"ATTACH {literal(str(path))} AS snapshot (BLOCK_SIZE 65536)")
    for table, columns in TABLES.items():
        stage.run(f"CREATE TABLE snapshot.{table} ({', '.join(f'{name} {kind}' for name, kind in columns.items())})")
    for table in DATA:
        if count := stage.run(f"SELECT count(*) FROM {table}"):
            query = _logs(stage, redactor, count) if table == "logs" else _redacted(stage, redactor, table)
            stage.run(f"INSERT INTO snapshot.{table} {query}")
    listed = stage.query("files", (file.model_dump() for file in files))
    stage.run(f"INSERT INTO snapshot.files BY NAME {listed}")
    every = " UNION ALL ".join(f"SELECT ts, component FROM snapshot.{table}" for table in TIMED)
    [(start, end)] = stage.rows(f"SELECT min(ts), max(ts) FROM ({every})")
    loaded = Loaded(
        files=files,
        components=stage.column(f"SELECT DISTINCT component FROM ({every}) WHERE component <> '' ORDER BY 1"),
        has_traces=bool(stage.run("SELECT count(*) FROM spans")),
        start=utc(start),
        end=utc(end),
    )
    stage.run("DETACH snapshot")
    return loaded


def _logs(stage: Stage, redactor: Redactor, count: int) -> str:
    redacted = _redacted(stage, redactor, "logs")
    cut = f"if(strlen(message) > {MAX_MESSAGE}, left(message, {MAX_MESSAGE}) || '…', message)"
    query = templates.masked(messages.described(f"SELECT * REPLACE ({cut} AS message) FROM ({redacted})"))
    every = count // templates.SAMPLE + 1
    sample = query.replace("FROM main.logs", f"FROM (FROM main.logs WHERE hash(line) % {every} = 0 OFFSET 0)")
    return templates.generalised(query, stage.column(f"SELECT DISTINCT template FROM ({sample}) ORDER BY 1"))


def _redacted(stage: Stage, redactor: Redactor, table: str) -> str:
    """A query for a table, in which each column that shows any hint of a secret is redacted."""
    texts = [
        name for name, kind in DATA[table].items() if kind in ("VARCHAR", "JSON") and name not in ("source", "template")
    ]
    bulky = [name for name in texts if name in ("message", "attrs", "data", "detail")]
    checks = [
        f"(SELECT bool_or({redactor.suspect('it')}) FROM (SELECT DISTINCT {name} AS it FROM {table}))"
        for name in texts
        if name not in bulky
    ]
    suspects = [
        name
        for name, hit in zip(
            [it for it in texts if it not in bulky], stage.rows(f"SELECT {', '.join(checks)}")[0], strict=True
        )
        if hit
    ]
    columns = {name: redactor.sql(name) if name in bulky + suspects else name for name in DATA[table]}
    query = f"SELECT {', '.join(f'{it} AS {name}' for name, it in columns.items())} FROM main.{table}"
    for name in (name for name, kind in DATA[table].items() if kind == "JSON"):  # A match may have broken its syntax.
        valid = f"if(NOT json_valid({name}), json_object('text', {name})::VARCHAR, {name})"
        query = f"SELECT * REPLACE ({valid} AS {name}) FROM ({query})"
    return query
