"""Turns what was typed on a command line into a request. Reading a pipe blocks, so this runs before the event loop."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from tzlocal import get_localzone_name

from inquest.bot.console import username
from inquest.orchestration.errors import InquestError
from inquest.orchestration.evidence import Attachment
from inquest.orchestration.packet import Workflow
from inquest.orchestration.state import Origin, Request
from inquest.orchestration.when import parse_since

MAX_PIPED = 16 << 20


def build_request(
    workflow: Workflow, text: str, evidence: Sequence[str], since: str | None, rounds: int | None = None
) -> Request:
    zone = _zone()
    return Request(
        workflow=workflow,
        text=typed(text),
        since=None if since is None else parse_since(since, datetime.now(UTC), zone),
        attachments=attach(evidence),
        zone=zone,
        rounds=rounds,
        origin=Origin(user=username()),
    )


def attach(paths: Sequence[str]) -> list[Attachment]:
    """Named by their last part, or as they were typed where two would share a name."""
    if missing := [path for path in paths if not path or not Path(path).exists()]:
        raise InquestError(f"There is no file or folder {missing[0]!r}. Check the path after --evidence.")
    places = {Path(os.path.abspath(path)): path for path in paths}  # noqa: PTH100 - a link keeps its own name
    if odd := [place for place in places if typed(str(place)) != str(place)]:
        raise InquestError(f"The path {typed(str(odd[0]))} is not valid UTF-8. Rename it.")
    names = [place.name for place in places]
    return [
        _piped(place, number)
        if place.is_fifo()
        else Attachment(name=place.name if names.count(place.name) == 1 else path, path=str(place))
        for number, (place, path) in enumerate(places.items(), 1)
    ]


def typed(argument: str) -> str:
    """An argument may hold bytes that are not text in this locale."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def _piped(pipe: Path, number: int) -> Attachment:
    with pipe.open("rb") as stream:
        data = stream.read(MAX_PIPED + 1)
    if len(data) > MAX_PIPED:
        raise InquestError(f"The pipe {pipe} holds over {MAX_PIPED >> 20} MiB. Save it to a file, and give that.")
    return Attachment(name=f"pipe-{number}", text=data.decode(errors="replace"))


def _zone() -> str:
    """The machine's zone by name, or by its offset where it has none (TZ=JST-9)."""
    offset = datetime.now().astimezone().utcoffset() or timedelta()
    hours = offset // timedelta(hours=1)
    for name in (get_localzone_name, lambda: f"Etc/GMT{-hours:+d}"):
        with suppress(LookupError, ValueError, TypeError, OSError):
            if datetime.now(ZoneInfo(name())).utcoffset() == offset:
                return name()
    return "UTC"
