"""Picks a file's reader by its content."""

import re
from collections.abc import Callable
from dataclasses import replace

import duckdb

from inquest.probes.ingest import blocks, calls, delimited, diffs, documents, plain, shapes, structured
from inquest.probes.ingest.sheet import Sheet
from inquest.probes.ingest.stage import Read, Stage
from inquest.probes.ingest.unpack import File

MAX_PRINTED = 8 << 20
MISREAD = (duckdb.DataError, duckdb.ProgrammingError, duckdb.NotSupportedError)

Reader = Callable[[Stage, File], Read | None]


def read(stage: Stage, file: File) -> Read:
    if file.kind == "pcap":
        return calls.read_capture(stage, file)
    try:
        return _text(stage, file)
    except MISREAD:  # A file that only resembles a format must not cost the investigation its other files.
        stage.forget(file.source)
        read = plain.read(stage, file)
        read.notes.append("its format could not be made out, so it is read as text")
        return read


def _text(stage: Stage, file: File) -> Read:
    readers = (
        documents.export_lines,
        _of_sheet(structured.json_lines),
        documents.read_json,
        diffs.read,
        calls.read_text,
        _of_sheet(structured.logfmt),
        _of_sheet(delimited.read_w3c),
        documents.read_yaml,
        _printed,
        _of_sheet(delimited.read),
    )
    return next(filter(None, (reader(stage, file) for reader in readers)), None) or plain.read(stage, file)


def _of_sheet(make: Callable[[Stage, File], Sheet | None]) -> Reader:
    return lambda stage, file: shapes.read(stage, file.source, sheet) if (sheet := make(stage, file)) else None


def _printed(stage: Stage, file: File) -> Read | None:
    """Printed tables, and the text around them."""
    if file.path.stat().st_size > MAX_PRINTED or not any(blocks.find(file.head.split("\n")[:300])):
        return None
    lines = file.text().split("\n")
    reads: list[Read] = []
    for block in list(blocks.find(lines))[:100]:
        sheet = structured.parsed(stage, block.syntax, block.rows, block.first_row + 1)
        reads += filter(None, [shapes.read(stage, file.source, replace(sheet, printed=True))])
        lines[block.start : block.end] = [""] * (block.end - block.start)
    if any(re.search(r"\w", line) and not re.match(blocks.PROMPT, line) for line in lines):
        rest = File(file.source, stage.scratch / "rest")
        rest.path.write_text("\n".join(lines), encoding="utf-8")
        reads.append(plain.read(stage, rest))
    read_as = " and ".join(dict.fromkeys(it.read_as for it in reads))
    return Read(
        read_as, sum(it.rows for it in reads), sum(it.skipped for it in reads), [n for it in reads for n in it.notes]
    )
