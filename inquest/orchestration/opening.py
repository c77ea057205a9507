"""Checks a request, and makes the first state of its investigation."""

import secrets

from inquest.orchestration.budget import DEFAULT_ROUNDS, MAX_DESCRIPTION, MAX_ROUNDS
from inquest.orchestration.errors import InquestError
from inquest.orchestration.evidence import Attachment, Scope
from inquest.orchestration.ledger import clip
from inquest.orchestration.packet import Incident
from inquest.orchestration.routing import rounds_in
from inquest.orchestration.run import World
from inquest.orchestration.state import Request, State
from inquest.orchestration.when import find_onset

INHERITED = (
    *("evidence", "hypotheses", "fixes", "impact", "observations", "next_probes"),
    *("scope", "files", "components", "has_traces"),
)
EMPTY = {
    "conductor": "The description is empty. Say what is wrong, for example: checkout has been failing since 14:05.",
    "str": "What is the problem? Say what is wrong, for example: STR: checkout has been failing since 14:05.",
}


def redacted(world: World, attachments: list[Attachment]) -> list[Attachment]:
    """Pasted text is stored until it is loaded, so its secrets go first."""
    return [a.model_copy(update={"text": a.text and world.probes.redact(a.text)}) for a in attachments]


def _rounds(world: World, request: Request) -> int:
    if request.workflow != "str":
        return DEFAULT_ROUNDS
    if not (world.model or world.analyst).independent:
        raise InquestError("STR requires independent role contexts")
    asked = rounds_in(request.text) if request.rounds is None else request.rounds
    if asked is not None and not 1 <= asked <= MAX_ROUNDS:
        raise InquestError(f"STR can't run {asked} rounds. Ask for 1 to {MAX_ROUNDS}.")
    return asked or DEFAULT_ROUNDS


async def first_state(world: World, request: Request) -> State:
    now, text = world.clock.now(), world.probes.redact(request.text.strip())
    if not text and not request.parent:
        raise InquestError(EMPTY[request.workflow])
    onset = request.since or find_onset(text[:MAX_DESCRIPTION], now, request.zone)
    overflow = [Attachment(name="description", text=text)] if len(text) > MAX_DESCRIPTION else []
    state = State(
        id=secrets.token_hex(4),
        workflow=request.workflow,
        created_at=now,
        updated_at=now,
        incident=Incident(
            description=clip(text, MAX_DESCRIPTION),
            onset=onset,
            onset_from="given" if request.since else "text" if onset else None,
            zone=request.zone,
        ),
        reasoner=(world.model or world.analyst).name,
        origin=request.origin,
        max_rounds=_rounds(world, request),
        scope=Scope(onset=onset, channel=request.origin.channel),
        pending=redacted(world, request.attachments) + overflow,
    )
    if not request.parent:
        return state
    parent = await world.store.state(request.parent)
    if parent.phase != "done":
        raise InquestError("That investigation is still running. Wait for its report, or stop it.")
    description = clip(f"{parent.incident.description}\n{text}".strip(), MAX_DESCRIPTION)
    incident = parent.incident.model_copy(update={"description": description})
    inherited = {name: getattr(parent, name) for name in INHERITED}
    ranking = parent.ranking if request.workflow == "str" else None
    return state.model_copy(update=inherited | {"parent": parent.id, "incident": incident, "ranking": ranking})
