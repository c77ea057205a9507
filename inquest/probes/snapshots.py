"""Builds snapshots: DuckDB files of redacted evidence, which never change once they are built."""

import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from inquest.orchestration.errors import InquestError, StoreError
from inquest.orchestration.evidence import Attachment, FileRead, Loaded
from inquest.probes.ingest import messages, names, readers
from inquest.probes.ingest.stage import DATA, Stage
from inquest.probes.ingest.unpack import Unpacker, UnreadableError
from inquest.probes.probe import utc
from inquest.probes.redact import Redactor, literal
from inquest.probes.tables import TABLES


@dataclass(frozen=True)
class Batch:
    """Rows fetched from a live source, by column name. They replace all of that source's rows in the base."""

    source: str
    read_as: str
    table: str
    rows: list[dict[str, Any]]


class Snapshots:
    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self._folder, self._redactor = folder, redactor

    def path(self, snapshot: str) -> Path:
        return self._folder / f"{Path(snapshot).name}.duckdb"

    def remove(self, snapshot: str) -> None:
        self.path(snapshot).unlink(missing_ok=True)

    def build(self, base: str, attachments: Sequence[Attachment], batches: Sequence[Batch], zone: str) -> Loaded:
        """Blocks. What can't be read is a gap."""
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        loaded = Loaded(snapshot=uuid.uuid4().hex[:16])
        with tempfile.TemporaryDirectory(dir=self._folder, prefix=".scratch-") as scratch:
            stage = Stage(Path(scratch))
            with stage.db:
                for file in Unpacker(stage.scratch, loaded.gaps).files(list(attachments)):
                    try:
                        read = readers.read(stage, file)
                    except (UnreadableError, duckdb.Error) as error:
                        loaded.gaps.append(f"{file.source} was not read: {error}")
                        continue
                    loaded.files.append(
                        FileRead(
                            source=file.source,
                            read_as=read.read_as,
                            rows=read.rows,
                            skipped=read.skipped,
                            note="; ".join(read.notes),
                        )
                    )
                for batch in batches:
                    loaded.files.append(
                        FileRead(
                            source=batch.source,
                            read_as=batch.read_as,
                            rows=stage.add(batch.table, batch.source, batch.rows),
                        )
                    )
                names.reconcile(stage)
                stage.run(f"ATTACH {literal(scratch + '/new')} AS new")
                for table, columns in TABLES.items():
                    stage.run(f"CREATE TABLE new.{table} ({', '.join(f'{n} {k}' for n, k in columns.items())})")
                if base:
                    stage.run(f"ATTACH {literal(str(self.path(base)))} AS base (READ_ONLY)")
                    fresh = ", ".join(literal(it.source) for it in loaded.files) or "''"
                    for table in TABLES:
                        stage.run(f"INSERT INTO new.{table} FROM base.{table} WHERE source NOT IN ({fresh})")
                for table, columns in DATA.items():
                    if stage.run(f"SELECT count(*) FROM {table}"):
                        texts = [
                            it
                            for it in columns
                            if it in ("message", "attrs", "data", "summary", "detail", "labels", "operation")
                        ]
                        query = f"SELECT * REPLACE ({', '.join(f'{self._redactor.sql(it)} AS {it}' for it in texts) or 'source AS source'}) FROM {table}"
                        stage.run(f"INSERT INTO new.{table} {messages.finished(query) if table == 'logs' else query}")
                for it in loaded.files:
                    stage.db.execute("INSERT INTO new.files VALUES (?, ?, ?, ?, ?)", list(it.model_dump().values()))
                stage.run("USE new")
                loaded.files = [
                    FileRead(**dict(zip(TABLES["files"], row, strict=True)))
                    for row in stage.db.execute("FROM files").fetchall()
                ]
                every = " UNION ALL ".join(
                    f"SELECT ts, component FROM new.{it}" for it in ("logs", "metrics", "spans", "changes", "records")
                )
                start, end, components = stage.run(
                    f"SELECT (min(ts), max(ts), list(DISTINCT component)) FROM ({every})"
                )
                loaded.start, loaded.end, loaded.components = (
                    utc(start),
                    utc(end),
                    sorted(filter(None, components or [])),
                )
                loaded.has_traces = bool(stage.run("SELECT count(*) FROM new.spans"))
            Path(scratch, "new").rename(self.path(loaded.snapshot))
        return loaded
