"""How the model is reached. Importing this does not import the SDK."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field("claude-opus-5-6", min_length=1, description="The model's id. INQUEST_MODEL overrides it.")
    provider: Literal["anthropic", "bedrock", "vertex"] = Field("anthropic", description="Who serves the model.")
    api_key: SecretStr | None = Field(
        None, description="From ANTHROPIC_API_KEY. For Bedrock a Bedrock API key, for Vertex an access token."
    )
    base_url: str | None = Field(None, description="A gateway's address. ANTHROPIC_BASE_URL overrides it.")
    region: str | None = Field(None, description="The region, for Bedrock and Vertex.")
    project: str | None = Field(None, description="The Google Cloud project, for Vertex.")
    effort: Literal["low", "medium", "high"] = Field("medium", description="How long the model thinks.")
    window: int | None = Field(None, ge=4000, description="The context window in tokens. Unset, the API is asked.")
    concurrency: int = Field(16, gt=0, description="Model calls at once, over all investigations.")
    patience: float = Field(
        60, ge=0, description="Seconds that a call waits for a busy or silent provider before the analyst takes over."
    )
    prices: tuple[float, float] | None = Field(
        None, description="Dollars per million input and output tokens. Unset, the model's list price."
    )

    @property
    def configured(self) -> bool:
        """Whether there is a model to call."""
        return self.provider != "anthropic" or bool(self.api_key and self.api_key.get_secret_value())
