"""Who somebody is, and what they may do."""

import re
from dataclasses import dataclass
from typing import Literal

from inquest.bot.report.text import one_line
from inquest.bot.slack.api import Api
from inquest.bot.slack.settings import SlackSettings
from inquest.orchestration.errors import InquestError

Act = Literal["start", "fork", "experiment"]
DEEDS: dict[Act, str] = {
    "start": "start, steer or stop investigations",
    "fork": "answer the checkpoint",
    "experiment": "approve an experiment",
}
SIGNATURE = re.compile(r"(.*) \((\w+)\)")


class NotAllowedError(InquestError):
    """Only the person concerned is told."""


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    zone: str
    outsider: str
    """What keeps them from being a full member, if anything."""

    @property
    def signature(self) -> str:
        """How the record names them. A name can change or be borrowed, and an id can't."""
        return f"{self.name} ({self.id})"

    def refusal(self, act: Act, settings: SlackSettings) -> str | None:
        experimenters = settings.approvers if settings.experimenters is None else settings.experimenters
        allowed = {"start": settings.starters, "fork": settings.approvers, "experiment": experimenters}[act]
        if allowed is None:
            return (
                f"{self.outsider} can't {DEEDS[act]}. Ask a full member of this workspace." if self.outsider else None
            )
        return (
            None if self.id in allowed else f"You are not on the list of people who may {DEEDS[act]}. Ask one of them."
        )


async def look_up(api: Api, id: str) -> Person:
    user = (await api.call("users.info", user=id))["user"]
    enterprise = api.me["enterprise_id"] and api.me["enterprise_id"] == user.get("enterprise_user", {}).get(
        "enterprise_id"
    )
    kinds = {
        "An app": user.get("is_bot") or id == "USLACKBOT",
        "Someone from another organisation": user.get("is_stranger")
        or not (enterprise or user.get("team_id") == api.me["team_id"]),
        "A guest": user.get("is_restricted") or user.get("is_ultra_restricted"),
    }
    name = user.get("profile", {}).get("display_name") or user.get("real_name") or user.get("name") or id
    return Person(
        id, one_line(name, 80), user.get("tz") or "UTC", next((kind for kind, holds in kinds.items() if holds), "")
    )


def name_in(signature: str) -> str:
    return match[1] if (match := SIGNATURE.fullmatch(signature)) else signature


def id_in(signature: str) -> str:
    return match[2] if (match := SIGNATURE.fullmatch(signature)) else signature
