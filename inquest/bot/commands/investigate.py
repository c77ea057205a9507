"""Commands that put the engine to work."""

import asyncio
import os
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from inquest import examples
from inquest.bot.commands.records import publish
from inquest.bot.console import say, username
from inquest.bot.settings import Settings
from inquest.bot.terminal import Terminal
from inquest.bot.wiring import Parts, assemble
from inquest.orchestration.errors import InquestError
from inquest.orchestration.evidence import Attachment
from inquest.orchestration.packet import Workflow
from inquest.orchestration.state import Origin, Request, State
from inquest.orchestration.when import parse_since


async def investigate(
    settings: Settings, text: str, evidence: list[str], since: str | None, reply: list[str], no_model: bool, json: bool
) -> None:
    request = _request("conductor", text, evidence, since)
    publish(await conclude(settings, request, Terminal(map(_typed, reply)), no_model), json)


async def troubleshoot(
    settings: Settings,
    text: str,
    evidence: list[str],
    since: str | None,
    rounds: int | None,
    no_model: bool,
    json: bool,
) -> None:
    request = _request("str", text, evidence, since).model_copy(update={"rounds": rounds})
    publish(await conclude(settings, request, Terminal(), no_model), json)


async def demo(settings: Settings) -> None:
    """It costs nothing and reads no live source. It replaces the demo before it, which it would otherwise recall."""
    request = Request(workflow="conductor", text=examples.description(), attachments=attach([str(examples.EVIDENCE)]))
    terminal = Terminal([] if sys.stdin.isatty() and sys.stdout.isatty() else ["yes"])
    async with assemble(settings.offline(), terminal, no_model=True) as parts:
        for earlier in await parts.store.find.recent():
            if earlier.description == request.text.strip() and earlier.status != "active":
                await parts.purge(earlier.id)
        say(f"A recorded incident. The report from the person on call: {request.text}")
        state = await _start(parts, terminal, request)
    publish(state, json=False)


async def resume(settings: Settings, id: str) -> None:
    terminal = Terminal()
    async with assemble(settings, terminal) as parts:
        await parts.engine.resume(id)
        state = await _follow(parts, terminal, id)
    if state.status == "paused":
        raise InquestError(f"Investigation {id} waits for evidence. Start it again with --evidence PATH.")
    publish(state, json=False)


async def serve(settings: Settings, evidence: list[str], no_model: bool) -> None:
    from inquest.bot.serve import serve

    await serve(settings, [Path(path) for path in evidence], no_model)


async def conclude(settings: Settings, request: Request, terminal: Terminal, no_model: bool) -> State:
    """Runs one investigation to its report."""
    async with assemble(settings, terminal, no_model) as parts:
        return await _start(parts, terminal, request)


def attach(paths: Sequence[str]) -> list[Attachment]:
    """Named by their last part, or as they were typed where two would share a name."""
    places = {Path(os.path.abspath(path)): path for path in paths}  # noqa: PTH100 - a link keeps its own name
    names = [place.name for place in places]
    for path in places.values():
        if not os.path.exists(path):  # noqa: PTH110 - Path("") is the working directory
            raise InquestError(f"There is no file or folder {path!r}. Check the path after --evidence.")
    return [
        Attachment(name=_typed(place.name if names.count(place.name) == 1 else path), path=str(place))
        for place, path in places.items()
    ]


async def _start(parts: Parts, terminal: Terminal, request: Request) -> State:
    id = await parts.engine.start(request)
    assert id, "only a request with a key can be a duplicate"
    state = await _follow(parts, terminal, id)
    if state.status != "paused":
        return state
    await parts.purge(id)  # a terminal has no thread into which files could be dropped later
    cause = f"Nothing could be read. {state.gaps[0].rstrip('.')}" if state.gaps else "There is no evidence to read"
    raise InquestError(f"{cause}. Give logs, metrics or traces with --evidence PATH, or add a source to inquest.toml.")


async def _follow(parts: Parts, terminal: Terminal, id: str) -> State:
    try:
        return await terminal.follow(parts, id)
    except asyncio.CancelledError:
        say(f"Interrupted. Go on with `inquest resume {id}`.")
        raise


def _request(workflow: Workflow, text: str, evidence: list[str], since: str | None) -> Request:
    zone = _zone()
    return Request(
        workflow=workflow,
        text=_typed(text),
        attachments=attach(evidence),
        since=None if since is None else parse_since(since, datetime.now(UTC), zone),
        zone=zone,
        origin=Origin(user=username()),
    )


def _typed(argument: str) -> str:
    """An argument may hold bytes that are not text in this locale."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def _zone() -> str:
    from tzlocal import get_localzone_name

    try:
        return ZoneInfo(get_localzone_name()).key
    except (LookupError, ValueError, TypeError, OSError):  # the report states the zone that was used
        return "UTC"
