"""The SDK's client for each provider. Each is handed its credential, so that none goes looking for one."""

from typing import Any

from anthropic import AsyncAnthropic, AsyncAnthropicBedrockMantle, AsyncAnthropicVertex, Timeout

from inquest.orchestration.errors import InquestError
from inquest.orchestration.roles.claude.settings import ModelSettings

Client = AsyncAnthropic | AsyncAnthropicBedrockMantle | AsyncAnthropicVertex


def connect(settings: ModelSettings) -> Client:
    common: dict[str, Any] = {
        "base_url": settings.base_url,
        "max_retries": 0,
        "timeout": Timeout(settings.patience, connect=5),
        "open_telemetry": False,
    }
    if settings.provider == "vertex":
        region, project = settings.region or "", settings.project or ""
        return AsyncAnthropicVertex(region=region, project_id=project, credentials=_service_account(settings), **common)
    if not (settings.key.isascii() and settings.key.isprintable() and settings.key):
        raise InquestError("The model's key is missing or holds stray characters. Set ANTHROPIC_API_KEY again.")
    if settings.provider == "bedrock":
        return AsyncAnthropicBedrockMantle(api_key=settings.key, aws_region=settings.region, **common)
    common["base_url"] = settings.base_url or "https://api.anthropic.com"
    return AsyncAnthropic(api_key=settings.key, **common)


def _service_account(settings: ModelSettings) -> Any:
    try:
        from google.oauth2.service_account import Credentials
    except ImportError as error:
        raise InquestError("Vertex needs Google's libraries. Run: pip install 'inquest[vertex]'") from error
    if settings.key_file is None:
        raise InquestError("Vertex needs a credential. Set model.key_file to a service account's JSON key.")
    try:
        return Credentials.from_service_account_file(  # type: ignore[no-untyped-call]
            settings.key_file, scopes=["https://www.googleapis.com/auth/cloud-platform"]
        )
    except (OSError, ValueError, AttributeError) as error:
        raise InquestError(
            f"Can't read {settings.key_file} as a service account's key. Check model.key_file."
        ) from error
