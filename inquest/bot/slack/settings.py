"""How the bot reaches Slack, who may direct it, and where it listens."""

import os
from collections.abc import Callable

from pydantic import BaseModel, ConfigDict, Field


def _variable(name: str, default: str = "") -> Callable[[], str]:
    return lambda: os.environ.get(name, "").strip() or default


class Secrets(BaseModel, frozen=True):
    """What only the environment may give."""

    bot_token: str = Field(default_factory=_variable("SLACK_BOT_TOKEN"), repr=False)
    app_token: str = Field(default_factory=_variable("SLACK_APP_TOKEN"), repr=False)
    signing_secret: str = Field(default_factory=_variable("SLACK_SIGNING_SECRET"), repr=False)
    webhook_secret: str = Field(default_factory=_variable("INQUEST_WEBHOOK_SECRET"), repr=False)
    api_url: str = Field(default_factory=_variable("SLACK_API_URL", "https://slack.com/api/"))


class SlackSettings(BaseModel):
    """The `[slack]` table. People and channels are named by id ("U0123ABC", "C0123ABC"), since names change."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    command: str = Field(
        default="/investigate", pattern=r"^/[a-z0-9_-]+$", description="The slash command, as in the app's manifest."
    )
    starters: list[str] | None = Field(
        default=None, description="Who may start, steer and stop investigations. Default: every full member."
    )
    approvers: list[str] | None = Field(
        default=None, description="Who may answer the checkpoint. Default: every full member."
    )
    experimenters: list[str] | None = Field(
        default=None, description="Who may approve an experiment. Default: the approvers."
    )
    alert_channels: list[str] = Field(
        default=[], description="Channels in which an alert that an app posts starts an investigation."
    )
    standing_approval: list[str] = Field(default=[], description="Channels in which every fork of a P1 is approved.")
    alert_limit: int = Field(
        default=3, gt=0, description="Investigations that alerts may start in one channel in ten minutes."
    )


class ListenerSettings(BaseModel):
    """The `[listener]` table: the HTTP port of `inquest serve`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=3000, ge=0, le=65535, description="The port to listen on. 0 takes any free one.")
