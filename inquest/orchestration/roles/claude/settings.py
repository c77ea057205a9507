"""How the model is reached. Importing this does not import the SDK."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

NEEDS = {"anthropic": (), "bedrock": ("region",), "vertex": ("region", "project")}


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field("claude-opus-5-6", min_length=1, description="The model's id. INQUEST_MODEL overrides it.")
    provider: Literal["anthropic", "bedrock", "vertex"] = Field("anthropic", description="Who serves the model.")
    api_key: SecretStr | None = Field(None, description="From ANTHROPIC_API_KEY. For Bedrock, a Bedrock API key.")
    base_url: str | None = Field(
        None, pattern=r"^https?://[^\s/]+\S*$", description="A gateway's address. ANTHROPIC_BASE_URL overrides it."
    )
    region: str | None = Field(None, description="The region, for Bedrock and Vertex.")
    project: str | None = Field(None, description="The Google Cloud project, for Vertex.")
    key_file: Path | None = Field(None, description="A service account's JSON key, for Vertex.")
    effort: Literal["low", "medium", "high"] | None = Field(
        None, description="How long the model thinks. Unset, the model's own default."
    )
    window: int | None = Field(None, ge=6000, description="The context window in tokens. Unset, the API is asked.")
    concurrency: int = Field(16, gt=0, description="Model calls at once, over all investigations.")
    patience: float = Field(
        45, gt=0, description="Seconds that a call waits for a busy or silent provider before the analyst takes over."
    )
    prices: tuple[float, float] | None = Field(
        None, description="Dollars per million input and output tokens. Unset, the model's list price."
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if missing := [name for name in NEEDS[self.provider] if not getattr(self, name)]:
            raise ValueError(f"the provider {self.provider} needs {' and '.join(missing)}")
        return self

    @property
    def key(self) -> str:
        return self.api_key.get_secret_value().strip() if self.api_key else ""

    @property
    def configured(self) -> bool:
        """Whether there is a model to call."""
        return self.provider != "anthropic" or bool(self.key)
