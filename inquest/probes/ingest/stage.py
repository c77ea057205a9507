"""The scratch database in which readers gather rows. Nothing in it is redacted yet, and none of it is kept."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from inquest.probes.ingest import times
from inquest.probes.ingest.unpack import MAX_LINE, File
from inquest.probes.redact import literal
from inquest.probes.tables import TABLES

MEMORY = "600MB"
DATA = {name: columns for name, columns in TABLES.items() if name != "files"}

Row = Mapping[str, Any]


@dataclass
class Read:
    """What a reader made of a file."""

    read_as: str
    rows: int
    skipped: int = 0
    notes: list[str] = field(default_factory=list)


class Stage:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.db = duckdb.connect(
            config={
                "memory_limit": MEMORY,
                "temp_directory": str(scratch / "spill"),
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
            }
        )
        self.db.execute(f"SET TimeZone = 'UTC'; SET enable_progress_bar = false; {times.MACROS}")
        for name, columns in DATA.items():
            self.db.execute(
                f"CREATE TABLE {name} ({', '.join(f'{it} {_plain(kind)}' for it, kind in columns.items())})"
            )

    def run(self, sql: str) -> Any:
        """The first value of the result: of a change, its count of rows."""
        rows = self.db.execute(sql).fetchall()
        return rows[0][0] if rows else None

    def insert(self, table: str, source: str, query: str) -> int:
        return int(self.run(f"INSERT INTO {table} BY NAME SELECT {literal(source)} AS source, * FROM ({query})"))

    def add(self, table: str, source: str, rows: Iterable[Row]) -> int:
        """Rows that Python made, by column name."""
        columns = {name: _plain(kind) for name, kind in DATA[table].items() if name != "source"}
        path = self.spool({name: _cell(row.get(name)) for name in columns} for row in rows)
        casts = ", ".join(
            "try_cast(ts AS TIMESTAMPTZ)::TIMESTAMP AS ts" if name == "ts" else f"try_cast({name} AS {kind}) AS {name}"
            for name, kind in columns.items()
        )
        options = f"format = 'newline_delimited', maximum_object_size = {MAX_LINE}"
        texts = dict.fromkeys(columns, "VARCHAR")
        return self.insert(
            table, source, f"SELECT {casts} FROM read_json({literal(str(path))}, {options}, columns = {texts})"
        )

    def spool(self, rows: Iterable[Any]) -> Path:
        """Writes JSON Lines, which last until the next call."""
        path = self.scratch / "spool"
        with path.open("w", encoding="utf-8", errors="replace") as out:
            out.writelines(dumps(row) + "\n" for row in rows)
        return path

    def lines(self, file: File) -> str:
        """A query for each `line` number and its `text`."""
        self.load(file.path, "delim = '\x1f', quote = '', escape = '', columns = {'text': 'VARCHAR'}")
        return "SELECT rowid + 1 AS line, text FROM raw WHERE text IS NOT NULL"

    def load(self, path: Path, options: str) -> int:
        """Reads a file into the table `raw`, whose `rowid` follows the file's order."""
        size = min(max(path.stat().st_size + 1024, 1 << 16), 1 << 23)
        read = f"read_csv({literal(str(path))}, auto_detect = false, header = false, strict_mode = false, {options}"
        try:
            return int(
                self.run(f"CREATE OR REPLACE TABLE raw AS FROM {read}, max_line_size = {size}, buffer_size = {size})")
            )
        except (duckdb.InvalidInputException, duckdb.NotImplementedException):
            size = MAX_LINE * 2
            return int(
                self.run(
                    f"CREATE OR REPLACE TABLE raw AS FROM {read}, max_line_size = {size}, buffer_size = {size}, parallel = false)"
                )
            )


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_cell)


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat()
    if isinstance(value, dict | list):
        return dumps(value)
    return value if value is None else str(value)


def _plain(kind: str) -> str:
    return "VARCHAR" if kind == "JSON" else kind
