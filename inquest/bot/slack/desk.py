"""Where whatever comes from Slack is checked, and handed to the engine."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from async_lru import alru_cache

from inquest.bot.slack.api import Api, Json, Place, SlackError
from inquest.bot.slack.blocks import words
from inquest.bot.slack.courier import Courier
from inquest.bot.slack.files import Files, transcript
from inquest.bot.slack.people import Act, NotAllowedError, Person, look_up
from inquest.bot.slack.settings import SlackSettings
from inquest.bot.wiring import Parts
from inquest.orchestration.errors import InquestError, LeaseError
from inquest.orchestration.evidence import Attachment
from inquest.orchestration.state import Event, Origin, Request

CACHED, FRESH = 1024, 60


class Desk:
    def __init__(
        self, api: Api, parts: Parts, settings: SlackSettings, evidence: Sequence[Attachment], downloads: Path
    ) -> None:
        self.api, self.settings = api, settings
        self.engine, self.store, self._probes = parts.engine, parts.store, parts.probes
        self.courier, self.files = Courier(api), Files(api, downloads)
        self.person = alru_cache(CACHED, ttl=FRESH)(partial(look_up, api))
        self.enter = alru_cache(CACHED, ttl=FRESH)(self._enter)
        self._evidence = evidence

    async def allowed(self, user: str, act: Act = "start") -> Person:
        person: Person = await self.person(user)
        if refusal := person.refusal(act, self.settings):
            raise NotAllowedError(refusal)
        return person

    async def start(self, request: Request, place: Place, person: Person | None = None, alert: str = "") -> str | None:
        """Adds who asked and where, and the evidence that `serve` was given. None for a duplicate."""
        try:
            origin = Origin(
                **place._asdict(),
                user=person.signature if person else "",
                private=(await self.enter(place.channel)).get("is_private", True),
                alert=alert,
                standing_approval=place.channel in self.settings.standing_approval,
            )
            attachments = [*request.attachments, *([] if request.parent else self._evidence)]
            added = {"origin": origin, "attachments": attachments, "zone": person.zone if person else "UTC"}
            id = await self.engine.start(request.model_copy(update=added))
        except InquestError:
            self._probes.discard(request.attachments)
            raise
        if id and person:
            await self.mention_problems(request.attachments, place, person)
        return id

    async def tell(self, id: str, event: Event) -> None:
        """Waits for the lease of a process that has died, rather than lose an answer."""
        await self.api.persist(lambda: self.engine.tell(id, event), LeaseError)

    async def thread_so_far(self, place: Place) -> tuple[Json, list[Attachment]]:
        """Its first message, and all that others put into it as evidence."""
        messages = await self.api.messages(place)
        theirs = [message for message in messages if not self.api.wrote(message)]
        return messages[0], await self.files.of(theirs) + transcript(theirs)

    async def mention_problems(self, attachments: Sequence[Attachment], place: Place, person: Person) -> None:
        if not (unread := [attachment for attachment in attachments if attachment.problem]):
            return
        names = ", ".join(attachment.name for attachment in unread if attachment.problem == unread[0].problem)
        text = self._probes.redact(f"I couldn't read {names}. {unread[0].problem}")
        with suppress(InquestError):  # the report has it as a gap
            await (
                self.courier.say(place, text) if place.thread else self.courier.whisper(place, person.id, words(text))
            )

    async def _enter(self, id: str) -> Json:
        channel: Json = (await self.api.call("conversations.info", channel=id))["channel"]
        if channel.get("is_archived"):
            raise SlackError("is_archived")
        if not channel.get("is_member"):
            try:
                await self.api.call("conversations.join", channel=id)
            except SlackError as error:
                raise SlackError("not_in_channel") from error
        return channel
