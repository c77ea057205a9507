"""Picks a file's reader by its content."""

from inquest.probes.ingest import delimited, lines, shapes
from inquest.probes.ingest.stage import Read, Stage
from inquest.probes.ingest.unpack import File


def read(stage: Stage, file: File) -> Read:
    if len(sample := lines.objects(file.sample)) * 2 > len(file.sample):
        return shapes.read(stage, file.source, lines.json_sheet(stage, "JSON Lines", stage.lines(file), sample))
    if sheet := delimited.read(stage, file):
        return shapes.read(stage, file.source, sheet)
    return lines.plain(stage, file)
